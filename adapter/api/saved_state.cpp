// verbena.h: pausing a device, and its saved state with the header that guards it.

#include "messages/saved_state.hpp"

#include <isa-l/crc.h>

#include <cstdlib>

#include "adapter/api/api.hpp"
#include "base/big_endian.hpp"

namespace verbena::api {
namespace {

constexpr std::string_view state_magic = "VERBENA\x1a";
constexpr std::uint32_t state_version = 1;

/// Offsets in the header.
namespace state_at {
constexpr std::size_t version = 8;
constexpr std::size_t checksum = 12;
constexpr std::size_t length = 16;
constexpr std::size_t body = 24;
}  // namespace state_at

std::uint32_t checksum_of(std::span<const std::byte> body) {
  return ::crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(body.data()), body.size());
}

void write_state(std::byte* state, std::span<const std::byte> body) {
  std::memcpy(state, state_magic.data(), state_magic.size());
  store_big<4>(state + state_at::version, state_version);
  store_big<4>(state + state_at::checksum, checksum_of(body));
  store_big<8>(state + state_at::length, body.size());
  std::memcpy(state + state_at::body, body.data(), body.size());
}

Result<std::span<const std::byte>> body_of(std::span<const std::byte> state) {
  if (std::memcmp(state.data(), state_magic.data(), std::min(state.size(), state_magic.size())) !=
      0) {
    return failure("this is not the saved state of a Verbena device");
  }
  if (state.size() < state_at::body) return failure("the saved state is cut short in its header");
  if (const std::uint64_t version = load_big<4>(&state[state_at::version]);
      version != state_version) {
    return failure("the saved state has version {}, and this release reads {}{}", version,
                   state_version, version > state_version ? "; it needs a newer one" : "");
  }
  const std::span<const std::byte> body = state.subspan(state_at::body);
  if (const std::uint64_t length = load_big<8>(&state[state_at::length]); length != body.size()) {
    return failure("the saved state is {}: it has {} bytes after its header, which says {}",
                   body.size() < length ? "cut short" : "too long", body.size(), length);
  }
  if (load_big<4>(&state[state_at::checksum]) != checksum_of(body)) {
    return failure("the saved state is damaged: its checksum is wrong");
  }
  return body;
}

Result<> check_is_here(const verbena_device* device) {
  VERBENA_TRY(given(device, "device"));
  if (device->attached)
    return failure("an attached device is the daemon's, and cannot be paused or saved from here");
  return {};
}

verbena_status set_paused(const verbena_device* device, bool paused) {
  return waiting_call([&]() -> Result<> {
    VERBENA_TRY(check_is_here(device));
    return await_adapter(device, SetPaused{paused});
  });
}

}  // namespace
}  // namespace verbena::api

using namespace verbena;
using namespace verbena::api;

verbena_status verbena_device_pause(verbena_device* device) { return set_paused(device, true); }

verbena_status verbena_device_resume(verbena_device* device) { return set_paused(device, false); }

verbena_status verbena_device_save(verbena_device* device, void** state, size_t* size) {
  return waiting_call([&]() -> Result<> {
    VERBENA_TRY(check_is_here(device));
    VERBENA_TRY(given(state, "state"));
    VERBENA_TRY(given(size, "size"));
    const auto body = std::make_shared<SavedBytes>();
    VERBENA_TRY(await_adapter(device, SaveDevice{body}));

    auto* whole = static_cast<std::byte*>(std::malloc(state_at::body + body->size()));
    if (whole == nullptr) return system_failure("cannot hold the saved state", ENOMEM);
    write_state(whole, *body);
    *state = whole;
    *size = state_at::body + body->size();
    return {};
  });
}

verbena_status verbena_device_restore(verbena_device* device, const void* state, size_t size) {
  return waiting_call([&]() -> Result<> {
    VERBENA_TRY(check_is_here(device));
    VERBENA_TRY(given(state, "state"));
    const auto body = body_of({static_cast<const std::byte*>(state), size});
    VERBENA_TRY(body);
    return await_adapter(device, RestoreDevice{*body});
  });
}
