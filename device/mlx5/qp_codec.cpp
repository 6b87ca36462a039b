#include "device/mlx5/qp_codec.hpp"

#include <bit>

#include "device/mlx5/fields.hpp"

namespace verbena::mlx5 {
namespace {

struct QpRight {
  Access access;
  Field field;
};

constexpr std::array qp_rights{QpRight{Access::remote_read, field::qp::remote_read},
                               QpRight{Access::remote_write, field::qp::remote_write},
                               QpRight{Access::remote_atomic, field::qp::remote_atomic}};
constexpr std::uint32_t migrated = 3;

struct Transition {
  QpState to;
  QpFields fields;
};

/// A command stands for the fields that verbs requires with it. These are those of all types.
Transition transition_of(Command command) {
  using enum QpField;
  switch (command) {
    case Command::rst2init_qp: return {QpState::init, {pkey_index, port, access, qkey}};
    case Command::init2init_qp: return {QpState::init, {}};
    case Command::init2rtr_qp:
      return {QpState::rtr, {path, path_mtu, peer, receive_psn, max_reads_served, min_rnr_timer}};
    case Command::rtr2rts_qp:
      return {QpState::rts, {send_psn, timeout, retry_count, rnr_retry, max_reads_sent}};
    case Command::to_error_qp: return {QpState::error, {}};
    case Command::to_reset_qp: return {QpState::reset, {}};
    default: return {QpState::rts, {}};
  }
}

QpFields optional_fields(std::uint32_t mask) {
  using enum QpField;
  QpFields fields;
  for (const auto& [bits, named] : {std::pair{0x1U, alternate_path},
                                    {0xeU, access},
                                    {0x10U, pkey_index},
                                    {0x20U, qkey},
                                    {0x40U, min_rnr_timer},
                                    {0x400U, migration_state},
                                    {0x1'0000U, port}}) {
    if ((mask & bits) != 0) fields = fields | named;
  }
  return fields;
}

QpFields fields_of(QpType type, QpFields given) {
  using enum QpField;
  if (is_datagram(type) || type == QpType::key_loader) {
    return given & QpFields{pkey_index, port, qkey, send_psn};
  }
  if (is_reliable(type)) return given.without(qkey);
  return given.without(
      {qkey, timeout, retry_count, rnr_retry, max_reads_sent, max_reads_served, min_rnr_timer});
}

Path decode_path(Bits path) {
  namespace of = field::path;
  return {.destination = {path.get_bytes<decltype(Gid::bytes)>(of::destination)},
          .flow_label = path.get(of::flow_label),
          .destination_mac = path.get_bytes<MacAddress>(of::mac_start),
          .source_index = path.get<std::uint8_t>(of::source_index),
          .hop_limit = path.get<std::uint8_t>(of::hop_limit),
          .traffic_class = path.get<std::uint8_t>(of::traffic_class),
          .service_level = path.get<std::uint8_t>(of::priority)};
}

void encode_path(const Path& given, WritableBits path) {
  namespace of = field::path;
  path.set_bytes(of::destination, std::as_bytes(std::span(given.destination.bytes)));
  path.set(of::flow_label, given.flow_label);
  path.set_bytes(of::mac_start, std::as_bytes(std::span(given.destination_mac)));
  path.set(of::source_index, given.source_index);
  path.set(of::hop_limit, given.hop_limit);
  path.set(of::traffic_class, given.traffic_class);
  path.set(of::priority, given.service_level);
}

std::uint32_t code_of(QpState state) {
  if (state == QpState::sqe) return 4;
  return state == QpState::sqd ? 5 : raw(state);
}

}  // namespace

QpChange decode_qp_change(Bits command, QpType type) {
  namespace of = field::qp;
  const Bits qp = command.from(field::command::qp_context);
  const Bits path = qp.from(of::path);
  const Transition transition = transition_of(command.get<Command>(field::command::opcode));
  const QpFields given =
      transition.fields | optional_fields(command.get(field::command::optional_fields));
  QpChange change{
      .fields = fields_of(type, given) | QpField::state,
      .values = {.state = transition.to,
                 .path_mtu = qp.get<Mtu>(of::mtu),
                 .max_reads_sent = static_cast<std::uint8_t>(1U << qp.get(of::log_reads_sent)),
                 .max_reads_served = static_cast<std::uint8_t>(1U << qp.get(of::log_reads_served)),
                 .min_rnr_timer = qp.get<std::uint8_t>(of::min_rnr_timer),
                 .timeout = path.get<std::uint8_t>(field::path::timeout),
                 .retry_count = qp.get<std::uint8_t>(of::retry_count),
                 .rnr_retry = qp.get<std::uint8_t>(of::rnr_retry),
                 .qkey = qp.get(of::qkey),
                 .receive_psn = qp.get(of::receive_psn),
                 .send_psn = qp.get(of::send_psn),
                 .peer = qp.get<QpNumber>(of::peer),
                 .path = decode_path(path)},
      .pkey_index = path.get<std::uint16_t>(field::path::pkey_index),
      .port = path.get<std::uint8_t>(field::path::port),
      .migrates = qp.get(of::migration_state) != migrated};
  constexpr std::uint32_t counter_set_bit = 1U << 25;
  if (command.get<Command>(field::command::opcode) == Command::rst2init_qp ||
      (command.get(field::command::optional_fields) & counter_set_bit) != 0) {
    change.counter_set = qp.get<std::uint8_t>(of::counter_set);
  }
  for (const QpRight& right : qp_rights) {
    if (qp.has(right.field)) change.values.access = change.values.access | right.access;
  }
  return change;
}

void encode_qp(const QpReport& report, WritableBits qp) {
  namespace of = field::qp;
  const QpAttributes& now = report.attributes;
  const auto exponent = [](std::uint32_t count) { return std::bit_width(std::max(count, 1U)) - 1; };
  qp.set(of::state, code_of(now.state));
  qp.set(of::migration_state, migrated);
  qp.set(of::pd, raw(report.spec.pd));
  qp.set(of::mtu, raw(is_datagram(report.spec.type) ? Mtu::bytes_4096 : now.path_mtu));
  qp.set(of::log_reads_sent, exponent(now.max_reads_sent));
  qp.set(of::log_reads_served, exponent(now.max_reads_served));
  qp.set(of::min_rnr_timer, now.min_rnr_timer);
  qp.set(of::retry_count, now.retry_count);
  qp.set(of::rnr_retry, now.rnr_retry);
  qp.set(of::qkey, now.qkey);
  qp.set(of::receive_psn, now.receive_psn);
  qp.set(of::send_psn, now.send_psn);
  qp.set(of::peer, raw(now.peer));
  for (const QpRight& right : qp_rights) qp.set(right.field, now.access.has(right.access) ? 1 : 0);
  const WritableBits path = qp.from(of::path);
  path.set(field::path::timeout, now.timeout);
  path.set(field::path::port, only_port);
  encode_path(now.path, path);
}

}  // namespace verbena::mlx5
