// Memory windows of both types, which each side in turn lends to the other.

#include "tests/guest/programs/link.hpp"
#include "tests/guest/programs/queue_pair.hpp"
#include "tests/guest/programs/scenarios.hpp"

namespace verbena::guest {
namespace {

constexpr std::uint32_t window_start = 1000;
constexpr std::uint32_t window_size = 5000;
constexpr std::size_t window_memory = 16384;

struct Party {
  explicit Party(Link& link) { end.qp.connect(link.exchange(end.qp.address())); }

  void run(ibv_send_wr request) {
    request.send_flags = IBV_SEND_SIGNALED;
    ibv_send_wr* refused = nullptr;
    succeed(ibv_post_send(end.qp.get(), &request, &refused), "ibv_post_send");
    end.sends.next(IBV_WC_SUCCESS);
  }

  Device device;
  Memory memory{device.pd.get(), window_memory};
  Endpoint end{device};
};

/// Returns the window's key. A length of 0 ends a window of type 1.
std::uint32_t bind_window(Party& owner, ibv_mw* window, const ibv_mw_bind_info& range) {
  if (window->type == IBV_MW_TYPE_1) {
    ibv_mw_bind bind{.send_flags = IBV_SEND_SIGNALED, .bind_info = range};
    succeed(ibv_bind_mw(owner.end.qp.get(), window, &bind), "ibv_bind_mw");
    owner.end.sends.next(IBV_WC_SUCCESS);
    return window->rkey;
  }
  const std::uint32_t key = ibv_inc_rkey(window->rkey);
  ibv_send_wr bind{.opcode = IBV_WR_BIND_MW};
  bind.bind_mw = {window, key, range};
  owner.run(bind);
  return key;
}

void lend_window(Link& link, ibv_mw_type type) {
  Party owner(link);
  const Mr mr =
      owner.memory.register_in(owner.device.pd.get(), IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
  const Owned<ibv_mw, ibv_dealloc_mw> window(
      created(ibv_alloc_mw(owner.device.pd.get(), type), "ibv_alloc_mw"));
  const std::uint64_t start = owner.memory.target().address + window_start;
  const std::uint32_t key =
      bind_window(owner, window.get(),
                  {mr.get(), start, window_size, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ});
  owner.end.qp.post_receive(1, {});
  link.exchange(Target{start, key});

  const ibv_wc done = owner.end.receives.next(IBV_WC_SUCCESS);
  if (type == IBV_MW_TYPE_1) {
    bind_window(owner, window.get(), {mr.get(), start, 0, 0});
  } else if (owner.device.is_mlx5()) {  // rxe gives programs the kernel's bit for this flag
    expect((done.wc_flags & IBV_WC_WITH_INV) != 0, "the send to invalidate a key");
    expect_equal(done.invalidated_rkey, key, "the invalidated key");
  }
  link.meet();
  link.meet();
  expect(is_filled(owner.memory.bytes(window_start, window_size), 1), "the first write's bytes");
  expect(is_zero(owner.memory.bytes(0, window_start)) &&
             is_zero(owner.memory.bytes().subspan(window_start + window_size)),
         "no byte outside the window to change");
}

void borrow_window(Link& link, ibv_mw_type type) {
  Party user(link);
  const Target window = link.exchange(Target{});
  const auto access = [&](ibv_wr_opcode opcode, std::size_t offset, ibv_wc_status status) {
    user.end.qp.post({0, opcode, {user.memory.sge(offset, window_size)}, window});
    user.end.sends.next(status);
  };
  fill(user.memory.bytes(0, window_size), 1);
  access(IBV_WR_RDMA_WRITE, 0, IBV_WC_SUCCESS);
  access(IBV_WR_RDMA_READ, window_size, IBV_WC_SUCCESS);
  expect(is_filled(user.memory.bytes(window_size, window_size), 1), "to read what was written");

  ibv_send_wr last{.opcode = type == IBV_MW_TYPE_1 ? IBV_WR_SEND : IBV_WR_SEND_WITH_INV};
  last.invalidate_rkey = window.rkey;
  user.run(last);
  link.meet();
  fill(user.memory.bytes(0, window_size), 2);
  access(IBV_WR_RDMA_WRITE, 0, IBV_WC_REM_ACCESS_ERR);
  link.meet();
}

}  // namespace

void windows(const Arguments& arguments) {
  Link link(arguments.server);
  for (const ibv_mw_type type : {IBV_MW_TYPE_1, IBV_MW_TYPE_2}) {
    for (const bool client_lends : {false, true}) {
      (link.is_client() == client_lends ? lend_window : borrow_window)(link, type);
      fmt::print("ok: type {}, lent by the {}\n", static_cast<int>(type),
                 client_lends ? "client" : "server");
    }
  }
}

}  // namespace verbena::guest
