// A VMM's stream of bytes and descriptors, through the framer and the session to a real device.

#include <fcntl.h>
#include <linux/vfio.h>
#include <sys/eventfd.h>

#include "adapter/vfio_user/framer.hpp"
#include "adapter/vfio_user/session.hpp"
#include "tests/fuzz/input.hpp"
#include "tests/open_descriptors.hpp"
#include "tests/sim/violation.hpp"
#include "tools/driver/api_handles.hpp"

namespace verbena::fuzz {
namespace {

using sim::require;

constexpr std::uint64_t memory_file_size = 16 * page_size;

verbena_device* shared_device() {
  static verbena_runtime* const runtime =
      driver::must(driver::create_runtime({{"log-level", "off"}, {"spin-us", "0"}})).release();
  static verbena_device* const device = [] {
    verbena_device* const made = driver::must(driver::create_device(runtime)).release();
    // With its first foreign eventfd a runtime opens a descriptor that it keeps, which is no leak.
    const UniqueFd eventfd(::eventfd(0, EFD_CLOEXEC));
    for (const int fd : {eventfd.get(), -1}) {
      driver::must(driver::outcome(verbena_interrupt_set_foreign_eventfd(made, 0, fd)));
    }
    return made;
  }();
  return device;
}

UniqueFd some_descriptor(Input& input) {
  switch (input.below(3)) {
    case 0: {
      UniqueFd file(::memfd_create("guest", MFD_CLOEXEC));
      require(::ftruncate(file.get(), memory_file_size) == 0, "there is no memory file");
      return file;
    }
    case 1: return UniqueFd(::eventfd(0, EFD_CLOEXEC));
    default: return UniqueFd(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  }
}

std::vector<std::byte> some_message(Input& input, vfio_user::Command command) {
  using namespace vfio_user;
  Outgoing message;
  message.begin({.id = input.take<std::uint8_t>(), .command = command});
  const auto pages = [&] { return input.below(20) * std::uint64_t{page_size}; };
  switch (command) {
    case Command::version: message.add(Version{}); break;
    case Command::dma_map:
      message.add(DmaMap{sizeof(DmaMap), input.below(4) ^ 3, pages(), pages(), pages()});
      break;
    case Command::dma_unmap:
      message.add(DmaUnmap{sizeof(DmaUnmap), input.below(3), pages(), pages()});
      break;
    case Command::set_irqs:
      message.add(SetIrqs{sizeof(SetIrqs), VFIO_IRQ_SET_ACTION_TRIGGER | 1U << input.below(3),
                          input.below(6), input.below(4), input.below(4)});
      break;
    case Command::region_read:
    case Command::region_write: {
      const RegionAccess access{input.below(256), input.below(9), 1U << input.below(5)};
      message.add(access);
      if (command == Command::region_write) message.add_bytes(input.bytes(access.count));
      break;
    }
    default: message.add(RegionInfo{.argsz = input.below(256), .index = input.below(10)});
  }
  std::vector<std::byte> bytes(message.bytes().begin(), message.bytes().end());
  input.spoil(bytes);
  return bytes;
}

/// False once the stream is beyond repair.
bool answer_all(vfio_user::Framer& framer, vfio_user::Session& session) {
  for (;;) {
    const auto next = framer.next();
    if (!next || !*next) return next.has_value();
    const vfio_user::Message& message = next->value();
    const vfio_user::Outgoing* reply = session.handle(message);
    if (reply == nullptr) continue;
    vfio_user::Header header{};
    std::memcpy(&header, reply->bytes().data(), sizeof header);
    require(header.id == message.header.id && header.size == reply->bytes().size(),
            "a reply does not match its request");
  }
}

void converse(Input& input) {
  vfio_user::Tripwire tripwire;
  vfio_user::Framer framer;
  vfio_user::Session session(shared_device(), Log(LogLevel::off, {}), tripwire);
  while (!input.empty()) {
    const auto command = static_cast<vfio_user::Command>(1 + input.below(16));
    const std::vector<std::byte> bytes = some_message(input, command);
    std::vector<UniqueFd> fds;
    for (std::uint32_t count = input.below(4); count > 0; --count) {
      fds.push_back(some_descriptor(input));
    }
    const std::size_t longest_read = 256 - input.below(256);
    for (std::span<const std::byte> rest = bytes; !rest.empty();) {
      const std::span<std::byte> space = framer.space();
      const std::size_t count = std::min({space.size(), rest.size(), longest_read});
      std::memcpy(space.data(), rest.data(), count);
      rest = rest.subspan(count);
      framer.received(count, std::exchange(fds, {}));
      if (!answer_all(framer, session)) return;
    }
  }
}

}  // namespace

void fuzz_vfio_user(Input& input) {
  shared_device();
  const std::size_t before = test::open_descriptors(::getpid());
  converse(input);
  require(test::open_descriptors(::getpid()) == before, "a descriptor has leaked");
}

}  // namespace verbena::fuzz
