#pragma once

#include <poll.h>

#include <list>

#include "adapter/control/device_registry.hpp"
#include "backend/capture/capture.hpp"
#include "base/log.hpp"

namespace verbena::control {

/// The control socket's clients that inject a fault or capture packets. It runs on that socket's
/// thread, and never waits.
class OrderDesk {
 public:
  static constexpr std::size_t max_faults = 64;  // that a device has yet to answer
  static constexpr std::size_t max_captures = 4;

  OrderDesk(DeviceRegistry& registry, bool allows_capture, Log log)
      : registry_(registry), allows_capture_(allows_capture), log_(std::move(log)) {}

  /// Takes over the socket, if `request` is a whole order.
  bool take(UniqueFd& socket, std::string_view request);
  /// Adds what to wait for, and returns when `advance` is due at the latest.
  TimePoint watch(std::vector<pollfd>& watches) const;
  void advance();
  /// Ends each capture, as if its client had asked.
  void stop_captures();
  bool idle() const { return clients_.empty(); }

 private:
  struct Client {
    enum class Phase : std::uint8_t { waiting, capturing, stopping, draining, closing, done };

    UniqueFd socket;
    Phase phase = Phase::waiting;
    std::shared_ptr<Question<void>> question;  // while waiting or stopping
    std::shared_ptr<capture::Capture> capture;
    TimePoint stop_by;
    std::string unsent;

    bool is_tapping() const { return capture && phase <= Phase::capturing; }
  };

  Result<> begin_fault(Client& client, const std::vector<std::string>& fields);
  Result<> begin_capture(Client& client, const std::vector<std::string>& fields);
  /// Gives the client a question, and returns what answers it.
  Callback<> open_question(Client& client) const;
  /// Tells the workers which captures there are now. The client's question waits for that.
  void place_taps(Client& client);
  void stop(Client& client);
  void advance(Client& client);
  static void refill(Client& client);

  DeviceRegistry& registry_;
  bool allows_capture_;
  Log log_;
  std::list<Client> clients_;
};

}  // namespace verbena::control
