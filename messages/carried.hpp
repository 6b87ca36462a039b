#pragma once

#include <caf/allowed_unsafe_message_type.hpp>
#include <cstdlib>
#include <type_traits>
#include <utility>

namespace verbena {

/// A message as CAF 0.17 sees it. CAF compiles a copy of every message type, but copies only a
/// message that has several receivers, which ours never have; this lets them be move-only.
template <class Message>
struct Carried {
  explicit Carried(Message&& moved) : message(std::move(moved)) {}
  Carried(Carried&&) noexcept = default;
  Carried(const Carried& /*other*/) : message(never_copied()) {}

  Message message;

 private:
  [[noreturn]] static Message never_copied() { std::abort(); }
};

}  // namespace verbena

// They never leave the process, so they need no serialisation.
template <class Message>
struct caf::allowed_unsafe_message_type<verbena::Carried<Message>> : std::true_type {};
