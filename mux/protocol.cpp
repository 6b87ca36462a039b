#include "mux/protocol.hpp"

#include <bit>

namespace verbena::mux {

std::string_view describe(Outcome outcome) {
  switch (outcome) {
    case Outcome::ok: return "no error";
    case Outcome::invalid: return "the request is not valid";
    case Outcome::already_yours: return "this client has registered the GID already";
    case Outcome::held_by_another: return "another client holds the GID";
    case Outcome::not_found: return "this client has not registered the GID";
    case Outcome::send_failed: return "the host could not send the MAD";
  }
  return "an unknown error";
}

std::optional<Message> Framer::advance(std::size_t count) {
  filled_ += count;
  if (filled_ < bytes_.size()) return std::nullopt;
  filled_ = 0;
  return std::bit_cast<Message>(bytes_);
}

std::string socket_path(std::string_view prefix, std::string_view device, std::uint32_t port) {
  return fmt::format("{}-{}-{}", prefix, device, port);
}

}  // namespace verbena::mux
