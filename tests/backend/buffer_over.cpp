#include "tests/backend/buffer_over.hpp"

namespace verbena {

Buffer buffer_over(std::span<std::byte> bytes) {
  Buffer buffer;
  if (bytes.empty()) return buffer;
  buffer.append(std::make_shared<Region>(std::vector<Region::Run>{{bytes.data(), bytes.size()}}), 0,
                static_cast<std::uint32_t>(bytes.size()), {});
  return buffer;
}

}  // namespace verbena
