#include "device/create_checks.hpp"

namespace verbena {
namespace {

Result<> check_user_mr(const CreateMr& command, const Limits& limits) {
  if (command.access.has_any({Access::remote_write, Access::remote_atomic}) &&
      !command.access.has(Access::local_write)) {
    return failure("remote write and atomic access need local write access");
  }
  VERBENA_TRY(check_at_most(command.length, limits.max_mr_size, "the region's size"));
  if (command.length == 0 || command.start + (command.length - 1) < command.start ||
      command.page_count != pages_touched(command.start, command.length)) {
    return failure("{} pages do not fit a region of {} bytes at {:#x}", command.page_count,
                   command.length, command.start);
  }
  return {};
}

}  // namespace

Result<> check_at_most(std::uint64_t value, std::uint64_t limit, std::string_view what) {
  if (value > limit) return failure("{} is {}, over the limit of {}", what, value, limit);
  return {};
}

Result<Registration> check_mr(const CreateMr& command, ContextHandle context,
                              const Limits& limits) {
  Registration registration{.kind = command.kind, .pd = command.pd, .access = command.access};
  if (command.kind == MrKind::user) {
    VERBENA_TRY(check_user_mr(command, limits));
    registration.start = command.start;
    registration.length = command.length;
  } else if (context != ContextHandle::kernel) {
    return failure("only the kernel's PDs can have DMA and fast regions");
  } else if (command.kind != MrKind::dma) {
    if (!limits.fast_registration) return failure("this backend has no fast registration");
    VERBENA_TRY(
        check_at_most(command.page_count, limits.max_fast_pages, "the fast region's page count"));
    registration.capacity = command.page_count;
    registration.peer_may_invalidate = true;
  } else if (!command.access.without(Access::local_write).empty()) {
    return failure("a DMA region with remote access is not supported");
  }
  return registration;
}

Result<> check_srq(const SrqSpec& spec, const Limits& limits) {
  VERBENA_TRY(check_at_most(spec.capacity, limits.max_srq_wr, "the SRQ's max_wr"));
  return check_at_most(spec.max_sges, limits.max_srq_sge, "the SRQ's max_sge");
}

Result<> check_qp(QpSpec& spec, const Limits& limits) {
  VERBENA_TRY(check_at_most(spec.max_sends, limits.max_qp_wr, "max_send_wr"));
  VERBENA_TRY(check_at_most(spec.max_send_sges, limits.max_sge, "max_send_sge"));
  VERBENA_TRY(check_at_most(spec.max_receives, limits.max_qp_wr, "max_recv_wr"));
  VERBENA_TRY(check_at_most(spec.max_receive_sges, limits.max_sge, "max_recv_sge"));
  if (!spec.uses_srq) {
    spec.srq = {};
    return {};
  }
  if (spec.type == QpType::gsi) return failure("QP1 cannot use an SRQ");
  spec.max_receives = spec.max_receive_sges = 0;
  return {};
}

}  // namespace verbena
