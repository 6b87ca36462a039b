#include "messages/types/finding.hpp"

#include <fmt/core.h>

namespace verbena {

std::vector<std::string> Finding::lines() const {
  return {fmt::format("{}: {}: {}", name_of(severity), name, what),
          fmt::format("  where:   QP {}{}{}", raw(qp), request.empty() ? "" : ": ", request),
          "  because: " + earlier, "  to fix:  " + advice};
}

}  // namespace verbena
