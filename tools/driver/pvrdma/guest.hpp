#pragma once

#include <map>
#include <mutex>

#include "tools/driver/guest.hpp"
#include "tools/driver/pvrdma/ring.hpp"

namespace verbena::driver {

/// Where the guest believes that the doorbell BAR is.
inline constexpr std::uint64_t first_doorbell_frame = 0xc'0000;

class PvrdmaGuest final : public Guest {
 public:
  PvrdmaGuest(Bus& bus, const GuestOptions& options, std::unique_ptr<Ram> memory);
  ~PvrdmaGuest() override { remove(); }

  const abi::Capabilities& capabilities() const { return capabilities_; }
  /// The page of the shared region, for a test to spoil.
  const Pages& shared_page() const { return shared_; }
  Ring& event_ring() { return event_ring_; }
  Ring& notification_ring() { return notification_ring_; }

  void write(abi::Register name, std::uint32_t value) const {
    bus().write(VERBENA_BAR_REGISTERS, raw(name), value);
  }
  std::uint32_t read(abi::Register name) const {
    return bus().read(VERBENA_BAR_REGISTERS, raw(name));
  }

  /// Sends any bytes as a command's body. `response` is filled if the stock driver awaits one. A
  /// refusal carries the ERR register as its `system_code`.
  Result<> raw_command(abi::Command command, std::span<const std::byte> request,
                       std::span<std::byte> response = {});
  template <class Request>
  Result<> tell(abi::Command command, const Request& request) {
    return raw_command(command, std::as_bytes(std::span(&request, 1)));
  }
  template <class Response, class Request>
  Result<Response> ask(abi::Command command, const Request& request) {
    Response response{};
    VERBENA_TRY(raw_command(command, std::as_bytes(std::span(&request, 1)),
                            std::as_writable_bytes(std::span(&response, 1))));
    return response;
  }

  void reset_device() override;
  Features features() const override {
    return {capabilities_.atomic_ops != 0, capabilities_.bmme_flags != 0, true};
  }
  Result<abi::PortResponse> query_port() override;
  std::vector<Event> take_events() override;
  std::vector<std::uint32_t> take_notified_cqs() override;
  std::uint32_t kernel_page() const override { return 0; }
  Result<DoorbellPage> open_context() override;
  Result<std::uint32_t> create_pd(const Context& context) override;
  Result<abi::MrResponse> create_key(const Pd& pd, const KeyRequest& request) override;
  std::uint64_t offer_pages(const Directory& list, std::size_t /*count*/) const override {
    return list.address();
  }
  Result<std::unique_ptr<Cq>> create_cq(const Context& context, std::uint32_t entries) override;
  Result<std::unique_ptr<Srq>> create_srq(const Pd& pd, std::uint32_t depth,
                                          std::uint32_t max_sges) override;
  Result<std::unique_ptr<Qp>> create_qp(const Pd& pd, Cq& send_cq, Cq& receive_cq,
                                        const QpOptions& options) override;
  Result<> destroy(ObjectKind kind, std::uint32_t handle) override;

 private:
  Result<> start_device() override;
  Result<> bind(std::uint8_t index, const Gid& gid) override;
  Result<> unbind(std::uint8_t index, const Gid& gid) override;
  template <class Entry>
  std::vector<Entry> drain(abi::Vector vector, Ring& ring);

  Pages shared_, command_slot_, response_slot_, event_pages_, notification_pages_;
  Directory event_directory_, notification_directory_;
  Ring event_ring_, notification_ring_;
  abi::Capabilities capabilities_{};
  std::mutex command_mutex_;
  std::uint64_t command_key_ = 0;
  std::mutex context_mutex_;
  std::map<std::uint32_t, std::uint32_t> doorbell_pages_;  // with the context that has each
  std::mutex interrupt_mutex_;
};

/// For what only this model has. Throws for another.
inline PvrdmaGuest& as_pvrdma(Guest& guest) { return dynamic_cast<PvrdmaGuest&>(guest); }

}  // namespace verbena::driver
