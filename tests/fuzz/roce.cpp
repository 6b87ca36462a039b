// Frames from a hostile wire, through the parser to real QPs with work under way.

#include "tests/backend/roce/frames.hpp"
#include "tests/fuzz/socketless_backend.hpp"
#include "tests/fuzz/tenant.hpp"

namespace verbena::fuzz {
namespace {

// The transport's bytes are spoilt before the ICRC is made, or none would get past that.
roce_test::Frame forge_frame(Input& input, const Tenant& tenant, const roce::Flow& flow) {
  constexpr std::array lengths{8U, 0U, 61U, 256U, 317U, 512U, 600U, Tenant::region_size, ~0U};
  const roce::WireOpcode& wire = input.among(roce::wire_opcodes);
  const driver::Qp& qp = *input.among(tenant.qps);
  const driver::Remote remote = tenant.some_remote(input);
  Packet packet = roce_test::example_of(wire, 256).first;
  packet.destination = QpNumber{qp.number()};
  packet.psn = (driver::Link{}.psn + input.take<std::int8_t>()) & mask_24_bits;
  packet.wants_ack = input.flag();
  packet.syndrome = input.take<std::uint8_t>();
  packet.qkey = qp.type() == QpType::gsi ? gsi_qkey : Tenant::qkey;
  packet.operation.remote_address = remote.address;
  packet.operation.remote_key = MemoryKey{remote.key};
  packet.operation.length = input.among(lengths);
  const std::uint32_t size = !wire.has_payload() ? 0
                             : wire.last         ? packet.operation.length % 257
                                                 : 256;
  const roce_test::Frame valid = roce_test::frame_of(flow, packet, roce_test::Frame(size));
  const roce::Bytes bytes = roce_test::transport_of(flow, valid);
  roce_test::Frame transport(bytes.begin(), bytes.end());
  input.spoil(std::span(transport).first(wire.headers_size()));
  return roce_test::frame_around(flow, transport);
}

}  // namespace

void fuzz_roce(Input& input) {
  sim::SimulatedRuntime& runtime = runtime_for(input);
  const roce::Flow flow = roce_test::flow_between(1, 0, input.flag());
  auto owned = std::make_unique<SocketlessBackend>();
  const SocketlessBackend& backend = *owned;
  Tenant tenant(runtime, to_string(flow.path.destination), std::move(owned));
  tenant.connect(flow.path.source);
  while (!input.empty()) {
    switch (input.below(16)) {
      case 0: tenant.manage(input); break;
      case 1: tenant.connect(flow.path.source); break;
      case 2:
      case 3: tenant.post_receive(input); break;
      case 4:
      case 5:
      case 6: tenant.post_send(input, flow.path.source); break;
      case 7: {
        roce_test::Frame frame = forge_frame(input, tenant, flow);
        input.spoil(frame);
        if (input.flag()) frame.resize(input.below(256));
        backend.receive(std::move(frame), input.below(256));
        break;
      }
      case 8:
        backend.receive(roce_test::frame_around(flow, input.bytes(input.below(64))), 0);
        break;
      default: backend.receive(forge_frame(input, tenant, flow), 0);
    }
    runtime.scheduler().run_for(std::chrono::microseconds((32U << input.below(8)) - 16));
  }
}

}  // namespace verbena::fuzz
