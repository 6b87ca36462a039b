#include "tests/backend/fake_qp.hpp"

namespace verbena {

Buffer FakeQp::range(std::size_t offset, std::uint32_t length) const {
  Buffer buffer;
  if (length > 0) buffer.append(region_, offset, length, {});
  return buffer;
}

void FakeQp::post(std::uint64_t id, const Operation& operation, std::size_t offset) {
  sends_.push_back(SendRequest{id, operation, range(offset, operation.length)});
}

void FakeQp::post_receive(std::uint64_t id, std::size_t offset, std::uint32_t length) {
  receives_.push_back(ReceiveRequest{id, length, range(offset, length)});
}

void FakeQp::complete_sends(std::size_t count) {
  sends_ended(count);
  for (; count > 0; --count) completed.push_back(sends_.take_front().wr_id);
}

Checked<Buffer> FakeQp::remote_buffer(MemoryKey key, std::uint64_t address, std::uint32_t length,
                                      Access /*access*/) const {
  if (key != test_key || !region_->valid()) return refused(Fault::unknown_key);
  if (address > memory.size() || length > memory.size() - address) {
    return refused(Fault::out_of_bounds);
  }
  return range(address, length);
}

Checked<> FakeQp::invalidate(MemoryKey key) {
  invalidated.push_back(key);
  return {};
}

void FakeQp::fail(Fault cause, AsyncEvent /*event*/) {
  fault = cause;
  settings.state = QpState::error;
}

}  // namespace verbena
