#include "adapter/control/order_desk.hpp"

#include <sys/socket.h>

#include <caf/send.hpp>

#include "adapter/control/fault_actions.hpp"
#include "adapter/control/order.hpp"
#include "backend/capture/tap.hpp"
#include "config/values.hpp"
#include "messages/fabric.hpp"

namespace verbena::control {
namespace {

// Workers do not announce their packets, which would cost each a system call.
constexpr std::chrono::milliseconds capture_period{5};
constexpr std::chrono::seconds patience_with_workers{1};

bool has_shut_down(const UniqueFd& socket) {
  char unwanted = 0;
  return ::recv(socket.get(), &unwanted, 1, 0) >= 0 || errno != EAGAIN;
}

}  // namespace

bool OrderDesk::take(UniqueFd& socket, std::string_view request) {
  const auto fault = decode_order(fault_order, request);
  const auto capture = decode_order(capture_order, request);
  if (!fault && !capture) return false;
  Client& client = clients_.emplace_back(Client{std::move(socket)});
  const Callback<> refuse = open_question(client);
  const Result<> begun = fault ? begin_fault(client, *fault) : begin_capture(client, *capture);
  if (!begun) refuse(begun);
  return true;
}

Callback<> OrderDesk::open_question(Client& client) const {
  client.question = std::make_shared<Question<void>>();
  return [question = client.question, ring = registry_.ringer()](Result<> answer) {
    question->answer = std::move(answer);
    question->answered = true;
    ring();
  };
}

Result<> OrderDesk::begin_fault(Client& client, const std::vector<std::string>& fields) {
  if (clients_.size() > max_faults) return failure("{} faults wait for an answer", max_faults);
  const std::vector<ListedDevice> devices = registry_.list();
  auto device = find_device(devices, fields[0]);
  VERBENA_TRY(device);
  inject_fault(devices, *device, fields[1], open_question(client));
  return {};
}

Result<> OrderDesk::begin_capture(Client& client, const std::vector<std::string>& fields) {
  if (!allows_capture_) {
    return failure(
        "a capture shows the guests' data, so it needs the setting allow-capture = true");
  }
  const auto captures = [](const Client& each) { return each.capture != nullptr; };
  if (std::ranges::count_if(clients_, captures) == max_captures) {
    return failure("{} captures are running already", max_captures);
  }
  capture::End wanted;
  if (!fields[0].empty()) {
    auto device = find_device(registry_.list(), fields[0]);
    VERBENA_TRY(device);
    if (device->backend == "verbs") {
      return failure("on the verbs backend the host's NIC makes the packets; capture them there");
    }
    wanted.device = device->id;
  }
  const auto qp = values::Number{0, mask_24_bits}.parse(fields[1]);
  const auto snap_length = values::Number{1, capture::Capture::most_snap_length}.parse(fields[2]);
  if (!snap_length || (!qp && !fields[1].empty())) return failure("the request is garbled");
  if (qp) wanted.qp = static_cast<QpNumber>(*qp);

  auto made = capture::Capture::create(wanted, *snap_length);
  VERBENA_TRY(made);
  client.capture = std::move(*made);
  log_.info("a capture begins");
  place_taps(client);
  return {};
}

void OrderDesk::place_taps(Client& client) {
  std::vector<std::shared_ptr<capture::Capture>> captures;
  for (const Client& each : clients_) {
    if (each.is_tapping()) captures.push_back(each.capture);
  }
  const Fence placed([answer = open_question(client)] { answer({}); });
  for (const WorkerAgentActor& agent : registry_.agents()) {
    caf::anon_send(
        agent,
        SetTap{captures.empty() ? nullptr : std::make_shared<capture::Tap>(captures), placed});
  }
}

void OrderDesk::stop(Client& client) {
  const bool was_tapping = client.is_tapping();
  client.phase =
      client.phase == Client::Phase::capturing ? Client::Phase::stopping : Client::Phase::done;
  client.stop_by = std::chrono::steady_clock::now() + patience_with_workers;
  if (was_tapping) place_taps(client);
}

void OrderDesk::stop_captures() {
  for (Client& client : clients_) {
    if (client.is_tapping()) stop(client);
  }
}

TimePoint OrderDesk::watch(std::vector<pollfd>& watches) const {
  TimePoint until = TimePoint::max();
  for (const Client& client : clients_) {
    pollfd watch{client.socket.get()};
    if (client.phase <= Client::Phase::capturing) watch.events |= POLLIN;
    if (!client.unsent.empty()) watch.events |= POLLOUT;
    if (watch.events != 0) watches.push_back(watch);
    if (client.capture && client.unsent.empty()) {
      until = std::chrono::steady_clock::now() + capture_period;
    }
  }
  return until;
}

void OrderDesk::advance() {
  for (Client& client : clients_) advance(client);
  clients_.remove_if([](const Client& client) { return client.phase == Client::Phase::done; });
}

void OrderDesk::advance(Client& client) {
  using enum Client::Phase;
  if (client.phase <= capturing && has_shut_down(client.socket)) stop(client);
  if (client.phase == done) return;
  if (client.unsent.empty()) refill(client);
  if (!client.unsent.empty()) {
    const ssize_t count =
        ::send(client.socket.get(), client.unsent.data(), client.unsent.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) {
      stop(client);
      client.phase = done;
      return;
    }
    if (count > 0) client.unsent.erase(0, count);
    if (client.unsent.empty()) refill(client);
  }
  if (client.phase == closing && client.unsent.empty()) client.phase = done;
}

void OrderDesk::refill(Client& client) {
  using enum Client::Phase;
  if (client.phase == waiting) {
    if (!client.question->answered) return;
    const Result<>& answer = client.question->answer;
    client.unsent = fmt::format("{}\n", answer ? order_done : answer.error().message);
    if (client.capture) client.unsent += client.capture->head();
    client.phase = client.capture ? capturing : closing;
    return;
  }
  if (client.phase == stopping &&
      (client.question->answered || std::chrono::steady_clock::now() > client.stop_by)) {
    client.phase = draining;
  }
  if (client.phase >= closing) return;
  client.unsent = client.capture->take();
  if (client.phase == draining && client.unsent.empty()) {
    client.unsent = client.capture->statistics();
    client.phase = closing;
  }
}

}  // namespace verbena::control
