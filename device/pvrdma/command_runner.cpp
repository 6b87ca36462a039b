#include "device/pvrdma/command_runner.hpp"

#include "device/pvrdma/capabilities.hpp"
#include "device/pvrdma/layouts.hpp"
#include "device/pvrdma/page_directory.hpp"
#include "device/pvrdma/qp_codec.hpp"

namespace verbena::pvrdma {
namespace {

constexpr std::uint32_t zero_based_access = 32;
constexpr std::uint32_t on_demand_access = 64;

constexpr auto encode_handle = [](auto handle) { return abi::Handle{raw(handle)}; };

}  // namespace

template <class T, class Request, class Encode>
Result<> CommandRunner::ask(Request request, Encode encode) const {
  adapter_.run(Asked<Request, T>{std::move(request), [*this, encode](const Result<T>& answer) {
                                   finish(answer.map(encode).map([this](const auto& body) {
                                     return std::optional(command_.respond(body));
                                   }));
                                 }});
  return {};
}

template <class Request>
Result<> CommandRunner::tell(Request request) const {
  adapter_.run(Asked<Request>{std::move(request), [*this](const Result<>& answer) {
                                finish(answer.map([] { return std::optional<ResponseBytes>(); }));
                              }});
  return {};
}

void CommandRunner::finish(Result<std::optional<ResponseBytes>> outcome) const {
  if (!outcome) outcome = failure("{} failed: {}", command_.name(), outcome.error().message);
  done_(std::move(outcome));
}

void CommandRunner::run() const {
  if (const Result<> started = start(); !started) finish(tl::unexpected(started.error()));
}

Result<> CommandRunner::start() const {
  const std::uint32_t handle = command_.body<abi::Handle>().handle;
  using Code = abi::Command;
  switch (command_.code()) {
    case Code::query_port:
    case Code::query_pkey: return query_port();
    case Code::create_context: return create_context();
    case Code::create_pd: return ask<PdHandle>(CreatePd{ContextHandle{handle}}, encode_handle);
    case Code::create_mr: return create_mr();
    case Code::create_cq: return create_cq();
    case Code::create_srq: return create_srq();
    case Code::create_qp: return create_qp();
    case Code::destroy_context: return tell(DestroyObject{ContextHandle{handle}});
    case Code::destroy_pd: return tell(DestroyObject{PdHandle{handle}});
    case Code::destroy_mr: return tell(DestroyObject{MrHandle{handle}});
    case Code::destroy_cq: return tell(DestroyObject{CqHandle{handle}});
    case Code::destroy_srq: return tell(DestroyObject{SrqHandle{handle}});
    case Code::destroy_qp: return tell(DestroyObject{QpHandle{handle}});
    case Code::modify_qp: return modify_qp();
    case Code::query_qp:
      return ask<QpReport>(QueryQp{QpHandle{handle}}, [](const QpReport& qp) {
        return encode_qp_attributes(qp.attributes, qp.spec);
      });
    case Code::modify_srq: return modify_srq();
    case Code::query_srq:
      return ask<SrqReport>(QuerySrq{SrqHandle{handle}}, [](const SrqReport& srq) {
        return abi::SrqAttributes{srq.capacity, srq.max_sges, srq.limit};
      });
    case Code::create_bind: return create_bind();
    case Code::destroy_bind: {
      const auto body = command_.body<abi::DestroyBind>();
      return tell(RemoveGid{{body.index, {body.gid}}});
    }
    case Code::resize_cq: break;
  }
  return failure("command {} is not supported", raw(command_.code()));
}

Result<> CommandRunner::query_port() const {
  const auto body = command_.body<abi::QueryPkey>();
  if (body.port != abi::port) return failure("there is no port {}", body.port);
  if (command_.code() == abi::Command::query_port) {
    finish(
        command_.respond(port_attributes_of(adapter_.tables().limits, adapter_.tables().link_up)));
  } else if (body.index == 0) {
    finish(command_.respond(abi::PkeyResponse{default_pkey}));
  } else {
    return failure("there is no P_Key at index {}", body.index);
  }
  return {};
}

// A context's handle is its doorbell page.
Result<> CommandRunner::create_context() const {
  const std::uint64_t frame = command_.body<abi::CreateContext>().doorbell_frame;
  const std::uint64_t page = frame - first_doorbell_frame_;
  if (page == 0 || page >= adapter_.tables().limits.max_uar) {
    return failure("frame {:#x} is not a user doorbell page", frame);
  }
  const ContextHandle handle{static_cast<std::uint32_t>(page)};
  return ask<void>(CreateContext{handle}, [handle] { return encode_handle(handle); });
}

Result<> CommandRunner::create_mr() const {
  const auto body = command_.body<abi::CreateMr>();
  CreateMr request{MrKind::user, PdHandle{body.pd}, known_access(body.access),
                   body.start,   body.length,       body.page_count};
  if (body.flags == abi::mr_dma || body.flags == abi::mr_fast_registration) {
    request.kind = body.flags == abi::mr_dma ? MrKind::dma : MrKind::fast;
  } else if (body.flags != 0) {
    return failure("region flags {:#x} are not supported", body.flags);
  } else if ((body.access & (zero_based_access | on_demand_access)) != 0) {
    return failure("zero-based and on-demand regions are not supported");
  } else {
    request.pages = std::make_shared<DirectoryWalk>(GuestAddress{body.directory}, body.page_count);
  }
  return ask<MrKeys>(std::move(request), [](const MrKeys& mr) {
    return abi::MrResponse{raw(mr.handle), raw(mr.local), raw(mr.remote)};
  });
}

Result<> CommandRunner::create_cq() const {
  const auto body = command_.body<abi::CreateCq>();
  return ask<CqHandle>(CreateCq{ContextHandle{body.context}, body.entries, layout_of(body)},
                       [body](CqHandle cq) {
                         return abi::CqResponse{raw(cq), body.entries};
                       });
}

Result<> CommandRunner::create_srq() const {
  const auto body = command_.body<abi::CreateSrq>();
  if (body.type != 0) return failure("SRQ type {} is not supported", body.type);
  const SrqSpec spec{.pd = PdHandle{body.pd},
                     .capacity = body.attributes.max_wr,
                     .max_sges = body.attributes.max_sge};
  return ask<SrqHandle>(CreateSrq{spec, layout_of(body)}, encode_handle);
}

Result<> CommandRunner::create_qp() const {
  const auto body = command_.body<abi::CreateQp>();
  if (body.limits.max_inline_data != 0) return failure("inline data is not supported");
  const QpSpec spec = decode_qp_spec(body);
  if (spec.type != QpType::rc && !is_datagram(spec.type)) {
    return failure("QP type {} is not supported; RC, UD and QP1 are, and there is no QP0",
                   raw(spec.type));
  }
  return ask<QpSpec>(CreateQp{spec, layout_of(body)}, [](const QpSpec& qp) {
    return abi::QpResponse{raw(qp.number), raw(qp.handle), encode_qp_limits(qp)};
  });
}

Result<> CommandRunner::modify_qp() const {
  const auto body = command_.body<abi::ModifyQp>();
  auto change = decode_qp_change(body);
  VERBENA_TRY(change);
  return ask<void>(ModifyQp{QpHandle{body.handle}, *change}, [] { return abi::Handle{}; });
}

Result<> CommandRunner::modify_srq() const {
  const auto body = command_.body<abi::ModifySrq>();
  if (body.mask != abi::srq_set_limit) return failure("resizing an SRQ is not supported");
  return tell(ArmSrq{SrqHandle{body.handle}, body.attributes.limit});
}

Result<> CommandRunner::create_bind() const {
  const auto body = command_.body<abi::CreateBind>();
  if (body.gid_type != abi::gid_type_roce_v2) return failure("only RoCEv2 GIDs are supported");
  return tell(AddGid{{body.index, {body.gid}}});
}

}  // namespace verbena::pvrdma
