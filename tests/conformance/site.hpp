#pragma once

// What a backend gives the conformance suite. Its test program links verbena_conformance, and
// defines `backend_traits` and `make_site`.

#include "tools/driver/machine.hpp"

namespace verbena::conformance {

struct Traits {
  /// Its name in the list of skipped cases, in skips.cpp.
  std::string_view backend = "local";
  /// Errors carry Verbena's vendor codes and events, as they do unless a host NIC is the judge.
  bool own_responder = true;
  /// That NIC is Linux rxe, which raises no events for a responder's errors.
  bool rxe_responder = false;
  /// The guests share a runtime and nothing else, so its fabrics alone decide who holds a GID and
  /// who reaches whom.
  bool one_runtime = true;
  /// Divides the size of the heavy cases, and multiplies every patience.
  std::uint32_t slowness = 1;
};

const Traits& backend_traits();

inline constexpr std::uint8_t ipv4_index = 0;
inline constexpr std::uint8_t ipv6_index = 1;

/// Where the guests of one test case live. It outlives them.
class Site {
 public:
  virtual ~Site() = default;

  /// Boots guest 0 or 1 (any number, with `one_runtime`), having added the backend's settings to
  /// `options`, and its MAC and its two addresses. Throws on failure.
  virtual std::unique_ptr<driver::Machine> boot(unsigned index, driver::MachineOptions options) = 0;
};

std::unique_ptr<Site> make_site();

}  // namespace verbena::conformance
