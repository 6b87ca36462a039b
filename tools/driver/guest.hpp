#pragma once

// What a guest can do with any model. pvrdma/ and mlx5/ have the two drivers behind it. Requests,
// completions and attributes have PVRDMA's layouts for both, since those are verbs' own.

#include <atomic>
#include <cstring>
#include <memory>
#include <vector>

#include "device/pvrdma/abi_commands.hpp"
#include "messages/types/backend_settings.hpp"
#include "messages/types/gid.hpp"
#include "messages/types/verbs.hpp"
#include "tools/driver/bus.hpp"

namespace verbena::driver {

class Context;
class Pd;
class Cq;
class Srq;
class Qp;
struct QpOptions;

struct GuestOptions {
  ModelKind model = ModelKind::pvrdma;
  std::uint64_t ram_address = std::uint64_t{1} << 32;
  std::size_t ram_size = std::size_t{1} << 30;  // only pages that are used cost memory
  MacAddress mac{};                             // what its peers would learn by ARP
  std::chrono::nanoseconds patience = default_patience;
};

struct Event {
  AsyncEvent type{};
  std::uint32_t handle = 0;
  bool operator==(const Event&) const = default;
};

/// What not every device has.
struct Features {
  bool atomics = false;
  bool fast_registration = false;
  bool drains = false;  // the state SQD
};

enum class ObjectKind : std::uint8_t { context, pd, mr, cq, srq, qp };

struct DoorbellPage {
  std::uint32_t handle = 0;  // of its context
  std::uint32_t page = 0;
};

struct KeyRequest {
  MrKind kind = MrKind::user;
  std::uint64_t start = 0;
  std::uint64_t length = 0;
  AccessFlags access;
  const Pages& pages;
};

/// Plays the kernel of one guest: its RAM, the probe, the command channel and the event rings.
/// Any thread may send commands and take events; each queue is for one thread at a time.
class Guest {
 public:
  /// Maps new RAM on `bus`, which must outlive the guest, and probes.
  static Result<std::unique_ptr<Guest>> boot(Bus& bus, const GuestOptions& options = {});
  /// A guest that has not touched its device yet.
  static std::unique_ptr<Guest> make(Bus& bus, const GuestOptions& options,
                                     std::unique_ptr<Ram> ram);
  virtual ~Guest() { bus_.unmap(*ram_); }

  Result<> set_bus_master(bool on);
  /// Brings the device into use. Older objects are forgotten.
  Result<> probe();
  /// Resets the device, as unloading the driver does. Older objects are forgotten.
  void remove();
  /// The register writes of `remove`, behind the driver's back.
  virtual void reset_device() = 0;
  /// For a reset or unmap behind the driver's back: objects made so far send no more commands.
  void forget_objects() { ++epoch_; }
  std::uint32_t epoch() const { return epoch_; }

  ModelKind model() const { return options_.model; }
  Bus& bus() const { return bus_; }
  Ram& ram() const { return *ram_; }
  const MacAddress& mac() const { return options_.mac; }
  virtual Features features() const = 0;
  /// The host memory that a probe alone takes, for the event queues of mlx5.
  std::uint64_t probe_bytes() const { return probe_bytes_; }
  bool wait_until(const std::function<bool()>& done) const {
    return bus_.wait_until(done, options_.patience);
  }
  void ring(std::uint32_t page, std::uint32_t offset, std::uint32_t value) const {
    bus_.write(doorbell_bar_, std::uint64_t{page} * page_size + offset, value);
  }

  virtual Result<abi::PortResponse> query_port() = 0;
  Result<> add_gid(std::uint8_t index, const Gid& gid);
  Result<> remove_gid(std::uint8_t index) { return unbind(index, gids_[index]); }
  /// What was last added at `index`.
  const Gid& gid(std::uint8_t index) const { return gids_[index]; }

  /// The interrupt handlers: each drains its ring, but only if its vector was raised.
  virtual std::vector<Event> take_events() = 0;
  virtual std::vector<std::uint32_t> take_notified_cqs() = 0;

  // For the objects of domain.hpp and queues.hpp.
  virtual std::uint32_t kernel_page() const = 0;
  virtual Result<DoorbellPage> open_context() = 0;
  virtual Result<std::uint32_t> create_pd(const Context& context) = 0;
  virtual Result<abi::MrResponse> create_key(const Pd& pd, const KeyRequest& request) = 0;
  /// The address by which a fast registration names the pages that `list` was made for.
  virtual std::uint64_t offer_pages(const Directory& list, std::size_t count) const = 0;
  virtual Result<std::unique_ptr<Cq>> create_cq(const Context& context, std::uint32_t entries) = 0;
  virtual Result<std::unique_ptr<Srq>> create_srq(const Pd& pd, std::uint32_t depth,
                                                  std::uint32_t max_sges) = 0;
  virtual Result<std::unique_ptr<Qp>> create_qp(const Pd& pd, Cq& send_cq, Cq& receive_cq,
                                                const QpOptions& options) = 0;
  virtual Result<> destroy(ObjectKind kind, std::uint32_t handle) = 0;

 protected:
  Guest(Bus& bus, const GuestOptions& options, std::unique_ptr<Ram> ram, std::uint32_t doorbell_bar)
      : bus_(bus), options_(options), ram_(std::move(ram)), doorbell_bar_(doorbell_bar) {}

 private:
  virtual Result<> start_device() = 0;
  virtual Result<> bind(std::uint8_t index, const Gid& gid) = 0;
  virtual Result<> unbind(std::uint8_t index, const Gid& gid) = 0;

  Bus& bus_;
  GuestOptions options_;
  std::unique_ptr<Ram> ram_;
  std::uint32_t doorbell_bar_;
  std::uint64_t probe_bytes_ = 0;
  std::array<Gid, 256> gids_{};
  std::atomic<std::uint32_t> epoch_ = 0;
};

/// Something that the device made for the guest, and that a command destroys.
class Object {
 public:
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  Guest& guest() const { return guest_; }
  std::uint32_t handle() const { return handle_; }
  bool alive() const { return created_ && epoch_ == guest_.epoch(); }

  /// Its memory stays until the destructor, so a test can see that nothing more is written.
  Result<> destroy();

 protected:
  Object(Guest& guest, ObjectKind kind) : guest_(guest), kind_(kind) {}
  /// One that lends memory calls `destroy` in its own destructor, before that memory goes.
  ~Object() { (void)destroy(); }
  void created(std::uint32_t handle);

 private:
  Guest& guest_;
  ObjectKind kind_;
  std::uint32_t handle_ = 0;
  std::uint32_t epoch_ = 0;
  bool created_ = false;
};

}  // namespace verbena::driver
