// verbena.h: a device's counts.

#include "adapter/api/api.hpp"

namespace verbena::api {
namespace {

verbena_stats stats_of(const DeviceReport& report) {
  const Traffic traffic = report.total_traffic();
  verbena_stats stats{.contexts = report.contexts,
                      .pds = report.pds,
                      .mrs = report.mrs,
                      .cqs = report.cqs.size(),
                      .srqs = report.srqs.size(),
                      .qps = report.qps.size(),
                      .gids = report.gids.size(),
                      .actors = report.actors,
                      .host_memory_bytes = report.host_memory_bytes,
                      .sends = traffic.sends,
                      .writes = traffic.writes,
                      .reads = traffic.reads,
                      .atomics = traffic.atomics,
                      .receives = traffic.receives,
                      .bytes_sent = traffic.bytes_sent,
                      .bytes_received = traffic.bytes_received,
                      .mads_sent = traffic.mads_sent,
                      .mads_received = traffic.mads_received,
                      .completions = traffic.completions,
                      .error_completions = traffic.error_completions(),
                      .missing_completions = traffic.missing_completions,
                      .retries = traffic.retries,
                      .rnr_retries = traffic.rnr_retries,
                      .dropped = traffic.dropped,
                      .commands = report.adapter.commands,
                      .failed_commands = report.adapter.failed_commands,
                      .interrupts = report.adapter.interrupts};
  for (const QpReport& qp : report.qps) {
    stats.pending_sends += qp.pending_sends;
    stats.pending_receives += qp.pending_receives;
  }
  for (const SrqReport& srq : report.srqs) stats.pending_receives += srq.pending_receives;
  return stats;
}

}  // namespace
}  // namespace verbena::api

using namespace verbena;
using namespace verbena::api;

verbena_status verbena_device_stats(verbena_device* device, verbena_stats* stats) {
  return waiting_call([&]() -> Result<> {
    VERBENA_TRY(given(device, "device"));
    VERBENA_TRY(given(stats, "stats"));
    if (stats->size < sizeof stats->size) return failure("the size of stats is not set");
    verbena_stats ours{};
    if (device->attached) {
      VERBENA_TRY(await_attached(device, &AttachedDevice::read_stats, ours));
    } else {
      auto report = await_adapter(device, InspectDevice{});
      VERBENA_TRY(report);
      ours = stats_of(*report);
    }
    write_sized(ours, stats);
    return {};
  });
}
