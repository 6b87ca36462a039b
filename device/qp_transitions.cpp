#include "device/qp_transitions.hpp"

#include <optional>

namespace verbena {
namespace {

struct TransitionRule {
  QpFields required;
  QpFields optional;
};

std::optional<TransitionRule> reliable_rule(QpState from, QpState to) {
  using enum QpField;
  using S = QpState;
  const QpFields initial{pkey_index, port, access};
  const QpFields requester{timeout, retry_count, rnr_retry, max_reads_sent};
  const QpFields running{current_state, access, min_rnr_timer, migration_state};
  if (from == S::reset && to == S::init) return {{initial, {}}};
  if (from == S::init && to == S::init) return {{{}, initial}};
  if (from == S::init && to == S::rtr) {
    return {{{path, path_mtu, peer, receive_psn, max_reads_served, min_rnr_timer},
             {access, pkey_index}}};
  }
  if (from == S::rtr && to == S::rts) return {{requester | send_psn, running}};
  if ((from == S::rts || from == S::sqd) && to == S::rts) return {{{}, running}};
  if (from == S::sqd && to == S::sqd) {
    return {{{}, initial | requester | running | path | max_reads_served}};
  }
  return std::nullopt;
}

// As for a reliable connection, less what concerns reads and retries.
std::optional<TransitionRule> uc_rule(QpState from, QpState to) {
  using enum QpField;
  const QpFields lacked{timeout,        retry_count,      rnr_retry,
                        max_reads_sent, max_reads_served, min_rnr_timer};
  const bool recovers = from == QpState::sqe && to == QpState::rts;
  const std::optional<TransitionRule> rule = reliable_rule(recovers ? QpState::rts : from, to);
  if (!rule) return std::nullopt;
  return {{rule->required.without(lacked), rule->optional.without(lacked)}};
}

std::optional<TransitionRule> datagram_rule(QpType type, QpState from, QpState to) {
  using enum QpField;
  using S = QpState;
  const QpFields keys{pkey_index, qkey};
  const QpFields running{current_state, qkey};
  // QP1 belongs to its port from the start.
  if (from == S::reset && to == S::init) return {{type == QpType::gsi ? keys : keys | port, port}};
  if (from == S::init && to == S::init) return {{{}, keys | port}};
  if ((from == S::init && to == S::rtr) || (from == S::sqd && to == S::sqd)) return {{{}, keys}};
  if (from == S::rtr && to == S::rts) return {{send_psn, running}};
  if ((from == S::rts || from == S::sqd || from == S::sqe) && to == S::rts) return {{{}, running}};
  return std::nullopt;
}

std::optional<TransitionRule> rule_for(QpType type, QpState from, QpState to) {
  if (to == QpState::reset || (to == QpState::error && from != QpState::reset)) {
    return TransitionRule{};
  }
  if (from == QpState::rts && to == QpState::sqd) return {{{}, QpField::notify_when_drained}};
  if (is_datagram(type) || type == QpType::key_loader) return datagram_rule(type, from, to);
  return type == QpType::uc ? uc_rule(from, to) : reliable_rule(from, to);
}

Result<> check_ranges(const QpChange& change, const Limits& most) {
  constexpr std::uint32_t largest_timer_code = 31;
  constexpr std::uint32_t most_retries = 7;
  struct Range {
    QpField field;
    std::string_view name;
    std::uint32_t value, least, most;
  };
  const QpAttributes& given = change.values;
  using enum QpField;
  for (const Range& range : std::initializer_list<Range>{
           {state, "qp_state", raw(given.state), 0, raw(QpState::error)},
           {pkey_index, "pkey_index", change.pkey_index, 0, 0},
           {port, "port_num", change.port, only_port, only_port},
           {path_mtu, "path_mtu", raw(given.path_mtu), 1, raw(most.mtu)},
           {timeout, "timeout", given.timeout, 0, largest_timer_code},
           {min_rnr_timer, "min_rnr_timer", given.min_rnr_timer, 0, largest_timer_code},
           {retry_count, "retry_cnt", given.retry_count, 0, most_retries},
           {rnr_retry, "rnr_retry", given.rnr_retry, 0, most_retries},
           {max_reads_sent, "max_rd_atomic", given.max_reads_sent, 0, most.max_qp_init_rd_atom},
           {max_reads_served, "max_dest_rd_atomic", given.max_reads_served, 0, most.max_qp_rd_atom},
           {peer, "dest_qp_num", raw(given.peer), 0, mask_24_bits}}) {
    if (change.fields.has(range.field) && (range.value < range.least || range.value > range.most)) {
      return failure("{} is {}, and must be from {} to {}", range.name, range.value, range.least,
                     range.most);
    }
  }
  return {};
}

}  // namespace

Result<> check_qp_change(QpChange& change, const DeviceTables& tables) {
  if (change.fields.has(QpField::alternate_path) ||
      (change.fields.has(QpField::migration_state) && change.migrates)) {
    return failure("path migration is not supported");
  }
  if (change.fields.has(QpField::limits)) return failure("resizing a QP is not supported");
  VERBENA_TRY(check_ranges(change, tables.limits));
  Path& path = change.values.path;
  if (change.fields.has(QpField::path) && !tables.resolve_source(path)) {
    return failure("GID index {} is unset, or of another IP version than {}", path.source_index,
                   to_string(path.destination));
  }
  return {};
}

Result<> check_qp_attributes(QpType type, const QpAttributes& attributes, const Limits& limits) {
  if (attributes.state == QpState::sqe && is_reliable(type)) return failure("it cannot be in SQE");
  const bool has_own_mtu = attributes.path_mtu != QpAttributes{}.path_mtu;
  const QpFields all = QpFields::from_bits(~0U);
  return check_ranges({has_own_mtu ? all : all.without(QpField::path_mtu), attributes}, limits);
}

Result<QpAttributes> apply_qp_change(QpType type, const QpAttributes& before,
                                     const QpChange& change) {
  const QpState next = change.fields.has(QpField::state) ? change.values.state : before.state;
  const auto refuse = [&](std::string_view why, QpFields fields) {
    return failure("{} QP from {} to {}: {} {:#x}", to_string(type), to_string(before.state),
                   to_string(next), why, fields.bits());
  };
  const std::optional<TransitionRule> rule = rule_for(type, before.state, next);
  if (!rule) return refuse("no such transition, with the mask", change.fields);
  const QpFields missing = rule->required.without(change.fields);
  if (!missing.empty()) return refuse("the mask lacks", missing);
  const QpFields extra = change.fields.without(rule->required | rule->optional | QpField::state);
  if (!extra.empty()) return refuse("the mask must not have", extra);
  if (before.draining && next == QpState::sqd) {
    return refuse("the send queue is still draining, so it cannot take", change.fields);
  }
  if (next == QpState::reset) return QpAttributes{};

  QpAttributes after = before;
  const auto take = [&](QpField field, auto member) {
    if (change.fields.has(field)) after.*member = change.values.*member;
  };
  after.state = next;
  after.notify_when_drained = false;
  after.draining = before.state == QpState::rts && next == QpState::sqd;
  take(QpField::notify_when_drained, &QpAttributes::notify_when_drained);
  take(QpField::access, &QpAttributes::access);
  take(QpField::qkey, &QpAttributes::qkey);
  take(QpField::path, &QpAttributes::path);
  take(QpField::path_mtu, &QpAttributes::path_mtu);
  take(QpField::timeout, &QpAttributes::timeout);
  take(QpField::retry_count, &QpAttributes::retry_count);
  take(QpField::rnr_retry, &QpAttributes::rnr_retry);
  take(QpField::receive_psn, &QpAttributes::receive_psn);
  take(QpField::send_psn, &QpAttributes::send_psn);
  take(QpField::max_reads_sent, &QpAttributes::max_reads_sent);
  take(QpField::max_reads_served, &QpAttributes::max_reads_served);
  take(QpField::min_rnr_timer, &QpAttributes::min_rnr_timer);
  take(QpField::peer, &QpAttributes::peer);
  return after;
}

}  // namespace verbena
