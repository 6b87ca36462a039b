#include "tools/driver/mlx5/qp_context.hpp"

namespace verbena::driver {
namespace {

Result<mlx5::Command> command_for(QpState from, QpState to) {
  using enum mlx5::Command;
  switch (to) {
    case QpState::reset: return to_reset_qp;
    case QpState::error: return to_error_qp;
    case QpState::init: return from == to ? init2init_qp : rst2init_qp;
    case QpState::rtr: return init2rtr_qp;
    case QpState::rts:
      if (from == QpState::rtr) return rtr2rts_qp;
      return from == QpState::sqe ? sqerr2rts_qp : rts2rts_qp;
    default: return failure("mlx5 has no command that leads to state {}", raw(to));
  }
}

/// A command implies the fields that verbs requires with it, and has a mask for the others.
std::uint32_t optional_mask(mlx5::Command command, QpFields fields) {
  if (command == mlx5::Command::rst2init_qp || command == mlx5::Command::init2rtr_qp) return 0;
  return (fields.has(QpField::access) ? 0xe : 0) | (fields.has(QpField::qkey) ? 0x20 : 0) |
         (fields.has(QpField::min_rnr_timer) ? 0x40 : 0);
}

/// Calls `visit` with each attribute that a context holds as it is.
template <class Attributes, class Bits, class Visitor>
void for_each_plain_field(Attributes& attributes, Bits qp, Visitor visit) {
  namespace of = mlx5::field::qp;
  namespace on = mlx5::field::path;
  visit(attributes.path_mtu, qp, of::mtu);
  visit(attributes.qkey, qp, of::qkey);
  visit(attributes.rq_psn, qp, of::receive_psn);
  visit(attributes.sq_psn, qp, of::send_psn);
  visit(attributes.dest_qpn, qp, of::peer);
  visit(attributes.min_rnr_timer, qp, of::min_rnr_timer);
  visit(attributes.retry_cnt, qp, of::retry_count);
  visit(attributes.rnr_retry, qp, of::rnr_retry);
  const Bits path = qp.from(of::path);
  visit(attributes.pkey_index, path, on::pkey_index);
  visit(attributes.port, path, on::port);
  visit(attributes.timeout, path, on::timeout);
  visit(attributes.path.flow_label, path, on::flow_label);
  visit(attributes.path.sgid_index, path, on::source_index);
  visit(attributes.path.hop_limit, path, on::hop_limit);
  visit(attributes.path.traffic_class, path, on::traffic_class);
}

constexpr std::array<std::pair<Access, mlx5::Field>, 3> remote_rights{
    {{Access::remote_read, mlx5::field::qp::remote_read},
     {Access::remote_write, mlx5::field::qp::remote_write},
     {Access::remote_atomic, mlx5::field::qp::remote_atomic}}};

}  // namespace

Result<Message> encode_qp_change(std::uint32_t number, QpState from, QpState to, QpFields fields,
                                 const abi::QpAttributes& attributes) {
  namespace of = mlx5::field::qp;
  constexpr std::uint32_t migrated = 3;
  const auto command = command_for(from, to);
  VERBENA_TRY(command);
  Message change(*command, number, context_command_size);
  change.bits().set(mlx5::field::command::optional_fields, optional_mask(*command, fields));
  const mlx5::WritableBits qp = change.bits().from(mlx5::field::command::qp_context);
  for_each_plain_field(attributes, qp, [](auto value, mlx5::WritableBits bits, mlx5::Field field) {
    bits.set(field, value);
  });
  const auto exponent = [](unsigned count) { return std::bit_width(std::max(count, 1U) - 1); };
  qp.set(of::log_reads_sent, std::min<unsigned>(exponent(attributes.max_rd_atomic), 7));
  qp.set(of::log_reads_served, std::min<unsigned>(exponent(attributes.max_dest_rd_atomic), 7));
  qp.set(of::migration_state, migrated);
  for (const auto& [right, field] : remote_rights) {
    qp.set(field, (attributes.access & raw(right)) != 0 ? 1 : 0);
  }
  const mlx5::WritableBits path = qp.from(of::path);
  if (!fields.has(QpField::port)) path.set(mlx5::field::path::port, only_port);
  path.set_bytes(mlx5::field::path::destination, std::as_bytes(std::span(attributes.path.dgid)));
  path.set_bytes(mlx5::field::path::mac_start, std::as_bytes(std::span(attributes.path.dmac)));
  return change;
}

abi::QpAttributes decode_qp_context(const Reply& reply) {
  namespace of = mlx5::field::qp;
  constexpr std::array states{QpState::reset, QpState::init, QpState::rtr,  QpState::rts,
                              QpState::sqe,   QpState::sqd,  QpState::error};
  const mlx5::Bits qp = reply.bits().from(mlx5::field::command::qp_context);
  abi::QpAttributes attributes{};
  for_each_plain_field(attributes, qp, []<class T>(T& value, mlx5::Bits bits, mlx5::Field field) {
    value = bits.get<T>(field);
  });
  attributes.state = attributes.current_state = raw(states.at(qp.get(of::state)));
  attributes.max_rd_atomic = 1U << qp.get(of::log_reads_sent);
  attributes.max_dest_rd_atomic = 1U << qp.get(of::log_reads_served);
  for (const auto& [right, field] : remote_rights) {
    if (qp.has(field)) attributes.access |= raw(right);
  }
  attributes.path.dgid =
      qp.from(of::path).get_bytes<decltype(Gid::bytes)>(mlx5::field::path::destination);
  attributes.path.flags = abi::path_has_grh;
  return attributes;
}

}  // namespace verbena::driver
