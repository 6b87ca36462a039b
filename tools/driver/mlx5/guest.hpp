#pragma once

#include <map>
#include <mutex>

#include "tools/driver/guest.hpp"
#include "tools/driver/mlx5/commands.hpp"

namespace verbena::driver {

/// An object's handle is its number on the card.
class Mlx5Guest final : public Guest {
 public:
  Mlx5Guest(Bus& bus, const GuestOptions& options, std::unique_ptr<Ram> memory);
  ~Mlx5Guest() override { remove(); }

  /// A refusal is a failure.
  Result<Reply> run(const Message& message, std::size_t reply_size = 16);
  /// Returns the number in the answer.
  Result<std::uint32_t> make(const Message& message);
  Result<> tell(const Message& message) {
    return run(message).map([](const Reply& /*reply*/) {});
  }
  CommandQueue& commands() { return commands_; }

  static Message key_command(const Pd& pd, const KeyRequest& request);
  /// The key under which a kernel PD's QPs name guest addresses.
  std::uint32_t dma_key_of(const Pd& pd);
  std::uint32_t completion_eq() const { return completions_.number; }
  /// How many events of a CQ have been taken, which each arm must say.
  std::uint32_t events_heard(std::uint32_t cq);

  void reset_device() override { commands_.hand_over(); }
  Features features() const override { return {.atomics = true, .fast_registration = true}; }
  Result<abi::PortResponse> query_port() override;
  std::vector<Event> take_events() override;
  std::vector<std::uint32_t> take_notified_cqs() override;
  std::uint32_t kernel_page() const override { return mlx5::first_uar + 1; }
  Result<DoorbellPage> open_context() override;
  Result<std::uint32_t> create_pd(const Context& context) override;
  Result<abi::MrResponse> create_key(const Pd& pd, const KeyRequest& request) override;
  std::uint64_t offer_pages(const Directory& list, std::size_t count) const override;
  Result<std::unique_ptr<Cq>> create_cq(const Context& context, std::uint32_t entries) override;
  Result<std::unique_ptr<Srq>> create_srq(const Pd& pd, std::uint32_t depth,
                                          std::uint32_t max_sges) override;
  Result<std::unique_ptr<Qp>> create_qp(const Pd& pd, Cq& send_cq, Cq& receive_cq,
                                        const QpOptions& options) override;
  Result<> destroy(ObjectKind kind, std::uint32_t handle) override;

 private:
  using Eqe = std::array<std::byte, 64>;
  struct EventQueue {
    abi::Vector vector;
    Pages page;
    std::uint32_t number = 0;
    std::uint32_t taken = 0;
  };

  Result<> start_device() override;
  Result<> bind(std::uint8_t index, const Gid& gid) override;
  Result<> unbind(std::uint8_t index, const Gid& /*gid*/) override { return bind(index, {}); }
  Result<> create_eq(EventQueue& eq, std::uint64_t types);
  std::vector<Eqe> drain(EventQueue& eq);

  std::mutex command_mutex_;
  CommandQueue commands_;
  std::atomic<std::uint8_t> key_tag_ = 0;
  std::mutex pd_mutex_;
  std::map<std::uint32_t, std::uint32_t> dma_keys_;  // by PD
  std::mutex interrupt_mutex_;                       // guards the members below it
  EventQueue others_, completions_;
  std::map<std::uint32_t, std::uint32_t> events_heard_;  // by CQ
};

/// For what only this model has. Throws for another.
inline Mlx5Guest& as_mlx5(Guest& guest) { return dynamic_cast<Mlx5Guest&>(guest); }

}  // namespace verbena::driver
