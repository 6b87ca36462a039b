#include "tools/driver/connect.hpp"

namespace verbena::driver {

Address address_of(const Guest& guest, std::uint8_t index) {
  return {.gid = guest.gid(index), .mac = guest.mac(), .source_index = index};
}

Result<> move_to_init(Qp& qp, const Link& link) {
  using enum QpField;
  return qp.modify({state, pkey_index, port, access},
                   {.state = raw(QpState::init), .access = link.access.bits(), .port = abi::port});
}

Result<> move_to_rtr(Qp& qp, const Address& peer, std::uint32_t peer_number, const Link& link) {
  return qp.modify({QpField::state, QpField::path, QpField::path_mtu, QpField::peer,
                    QpField::receive_psn, QpField::max_reads_served, QpField::min_rnr_timer},
                   {.state = raw(QpState::rtr),
                    .path_mtu = raw(link.mtu),
                    .rq_psn = link.psn,
                    .dest_qpn = peer_number,
                    .max_dest_rd_atomic = link.max_reads,
                    .min_rnr_timer = link.min_rnr_timer,
                    .path = {.dgid = peer.gid.bytes,
                             .flow_label = peer.flow_label,
                             .sgid_index = peer.source_index,
                             .hop_limit = peer.hop_limit,
                             .traffic_class = peer.traffic_class,
                             .flags = abi::path_has_grh,
                             .port = abi::port,
                             .dmac = peer.mac}});
}

Result<> move_to_rts(Qp& qp, const Link& link) {
  using enum QpField;
  return qp.modify({state, timeout, retry_count, rnr_retry, send_psn, max_reads_sent},
                   {.state = raw(QpState::rts),
                    .sq_psn = link.psn,
                    .max_rd_atomic = link.max_reads,
                    .timeout = link.timeout,
                    .retry_cnt = link.retry_count,
                    .rnr_retry = link.rnr_retry});
}

Result<> connect(Qp& qp, const Address& peer, std::uint32_t peer_number, const Link& link) {
  VERBENA_TRY(move_to_init(qp, link));
  VERBENA_TRY(move_to_rtr(qp, peer, peer_number, link));
  return move_to_rts(qp, link);
}

Result<> connect(Qp& a, Qp& b, const Link& link) {
  VERBENA_TRY(connect(a, address_of(b.guest(), link.gid_index), b.number(), link));
  return connect(b, address_of(a.guest(), link.gid_index), a.number(), link);
}

Result<> open_datagrams(Qp& qp, std::uint32_t qkey) {
  QpFields fields{QpField::state, QpField::pkey_index, QpField::qkey};
  if (qp.type() != QpType::gsi) fields = fields | QpField::port;
  VERBENA_TRY(qp.modify(fields, {.state = raw(QpState::init), .qkey = qkey, .port = abi::port}));
  VERBENA_TRY(qp.move_to(QpState::rtr));
  return qp.modify({QpField::state, QpField::send_psn}, {.state = raw(QpState::rts)});
}

Result<std::unique_ptr<Qp>> create_gsi(const Pd& pd, Cq& cq) {
  auto qp = Qp::create(pd, cq, cq,
                       {.type = QpType::gsi,
                        .send_depth = 128,
                        .receive_depth = 512,
                        .send_sges = 2,
                        .receive_sges = 1,
                        .signal_all = true});
  VERBENA_TRY(qp);
  VERBENA_TRY(open_datagrams(**qp, gsi_qkey));
  return qp;
}

}  // namespace verbena::driver
