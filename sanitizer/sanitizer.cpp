#include "sanitizer/sanitizer.hpp"

#include "sanitizer/watched_transport.hpp"

namespace verbena {
namespace {

using namespace sanitizer;

void remember(DeviceState& state, const Registration& region, KeyEnd how, TimePoint now) {
  if (state.gone_keys.size() == DeviceState::most_gone_keys) state.gone_keys.pop_front();
  state.gone_keys.push_back(
      {region.key, {region.start, region.length, region.pd, region.access}, how, now});
  const auto program = state.programs.find(region.pd);
  if (program != state.programs.end()) program->second.note_key_gone(now);
}

WatchedTransport* find_qp(const DeviceState& state, QpNumber number) {
  const auto found = state.qps.find(number);
  return found == state.qps.end() ? nullptr : found->second;
}

}  // namespace

Result<std::shared_ptr<Sanitizer>> Sanitizer::create(Parts parts,
                                                     std::shared_ptr<DeviceTables> tables,
                                                     const ActorContext& device) {
  // It is set aside from the limit, so that a guest which holds nothing is charged nothing.
  constexpr std::uint64_t fixed_bytes =
      Ledger::footprint + DeviceWrites::footprint + DeviceState::most_gone_keys * sizeof(GoneKey);
  const std::uint64_t limit = tables->limits.max_host_memory;
  if (limit < fixed_bytes) return failure("max-host-memory leaves no room for the sanitizer");
  tables->budget = MemoryBudget(limit - fixed_bytes);
  auto state =
      std::make_unique<DeviceState>(DeviceState{parts.settings, parts.keys, tables, Ledger(parts)});
  // Only the device's actors change keys, and each of them keeps the sanitizer alive.
  tables->keys.tell_of_ends([&state = *state, &device](const Registration& region, KeyEnd how) {
    remember(state, region, how, device.now());
  });
  return std::make_shared<Sanitizer>(std::move(state));
}

Sanitizer::Sanitizer(std::unique_ptr<DeviceState> state) : state_(std::move(state)) {}
Sanitizer::~Sanitizer() = default;

std::uint64_t Sanitizer::footprint(const QpSpec& spec, std::uint32_t sends_at_once) {
  constexpr std::uint64_t of_its_program = 4096;
  // A provoked write stands twice among the copies.
  const std::uint64_t per_send =
      sizeof(WatchedSend) + 2 * (sizeof(SendRequest) + spec.max_send_sges * sizeof(Segment));
  return sizeof(WatchedTransport) + of_its_program + Footprint::most_bytes_held +
         sends_at_once * per_send;
}

std::unique_ptr<Transport> Sanitizer::make_transport(QpPort& qp, Backend& backend) {
  // These two serve the guest's kernel itself, and no program.
  if (qp.spec().type == QpType::gsi || qp.spec().type == QpType::key_loader) {
    return backend.make_transport(qp);
  }
  return std::make_unique<WatchedTransport>(qp, backend, *state_);
}

void Sanitizer::qp_rung(QpNumber qp) {
  if (WatchedTransport* watched = find_qp(*state_, qp)) watched->rung();
}

void Sanitizer::qp_failed(QpNumber qp, const Failure& failure) {
  if (WatchedTransport* watched = find_qp(*state_, qp)) watched->failed(failure);
}

void Sanitizer::qp_ends(QpNumber qp) {
  if (WatchedTransport* watched = find_qp(*state_, qp)) watched->ends();
}

void Sanitizer::cq_begins(CqHandle cq, std::function<CqState()> look) {
  state_->cqs[cq] = {std::move(look)};
}

void Sanitizer::cq_overflowed(CqHandle cq, QpNumber qp, const Completion& lost) {
  if (WatchedTransport* watched = find_qp(*state_, qp)) watched->overflowed(cq, lost);
}

void Sanitizer::cq_ends(CqHandle cq) { state_->cqs.erase(cq); }

std::vector<Finding> Sanitizer::findings() const { return state_->ledger.findings(); }

}  // namespace verbena
