// Work requests and ring indices, between two guests on different workers.

#include "tests/fuzz/tenant.hpp"

namespace verbena::fuzz {
namespace {

void spoil_ring(Input& input, Tenant& tenant) {
  driver::Qp& qp = *input.among(tenant.qps);
  const std::array rings{
      &as_pvrdma(qp).send_ring(),
      &qp == tenant.qps[1].get() ? &as_pvrdma(*tenant.srq).ring() : &as_pvrdma(qp).receive_ring(),
      &as_pvrdma(*tenant.process.cq).ring(), &as_pvrdma(*tenant.guest).event_ring(),
      &as_pvrdma(*tenant.guest).notification_ring()};
  driver::Ring& ring = *input.among(rings);
  const std::uint32_t index = input.spoilt(input.below(16));
  switch (input.below(3)) {
    case 0: return ring.set_tail(index);
    case 1: return ring.set_head(index);
    default: return input.spoil({ring.slot(index), ring.shape().stride});
  }
}

}  // namespace

void fuzz_wqes(Input& input) {
  sim::SimulatedRuntime& runtime = runtime_for(input);
  Tenant first(runtime, "10.0.0.1");
  Tenant second(runtime, "10.0.0.2");
  first.connect(second.guest->gid(0));
  second.connect(first.guest->gid(0));
  while (!input.empty()) {
    const bool is_first = input.flag();
    Tenant& tenant = is_first ? first : second;
    const Gid& peer = (is_first ? second : first).guest->gid(0);
    switch (input.below(16)) {
      case 0: spoil_ring(input, tenant); break;
      case 1:
      case 2: tenant.manage(input); break;
      case 3: tenant.connect(peer); break;
      case 4: {
        const std::uint32_t offset = 4 * input.below(4);
        tenant.process.context->ring(offset, input.take<std::uint32_t>() & 0xff00'0007);
        break;
      }
      case 5:
      case 6:
      case 7: runtime.scheduler().run_for(std::chrono::microseconds(1U << input.below(13))); break;
      case 8:
      case 9:
      case 10: tenant.post_receive(input); break;
      default: tenant.post_send(input, peer);
    }
  }
  runtime.scheduler().run_for(std::chrono::milliseconds(5));
}

}  // namespace verbena::fuzz
