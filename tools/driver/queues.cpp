#include "tools/driver/queues.hpp"

namespace verbena::driver {

Result<abi::Cqe> Cq::wait() {
  abi::Cqe cqe{};
  if (guest().wait_until([&] { return poll({&cqe, 1}) == 1; })) return cqe;
  return failure("no completion came to CQ {}", handle());
}

void Qp::created(std::uint32_t handle, std::uint32_t number) {
  Object::created(handle);
  number_ = number;
}

Result<> Qp::destroy() {
  if (!alive()) return {};
  VERBENA_TRY(Object::destroy());
  purge_cqs();
  return {};
}

Result<> Qp::modify(QpFields fields, const abi::QpAttributes& attributes) {
  VERBENA_TRY(change(fields, attributes));
  if (fields.has(QpField::state) && attributes.state == raw(QpState::reset)) {
    purge_cqs();
    clear_rings();
  }
  return {};
}

std::size_t Qp::post(std::span<const SendWr> list) {
  const std::size_t count = stage_sends(list);
  if (count == 0) return 0;
  publish_sends();
  ring_sends();
  return count;
}

std::size_t Qp::post(std::span<const ReceiveWr> list) {
  const std::size_t count = stage_receives(list);
  if (count == 0) return 0;
  publish_receives();
  ring_receives();
  return count;
}

}  // namespace verbena::driver
