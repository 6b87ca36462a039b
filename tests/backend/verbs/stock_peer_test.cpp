// Plays the client of a stock `ibv_rc_pingpong -n 100` that waits on Linux rxe in guest2.

#include <arpa/inet.h>
#include <fmt/ranges.h>

#include "tests/backend/verbs/site.hpp"

namespace verbena::conformance {

TEST_CASE("a device plays pingpong with a stock program on another machine", "[.][stock-peer]") {
  constexpr std::size_t size = 4096;
  const auto site = make_site();
  Side side(*site, 0);
  must(side.guest().add_gid(2, gid_of("10.77.0.101")));
  const Link link{.gid_index = 2, .timeout = 18, .psn = 0x123};
  must(move_to_init(*side.qp, link));

  const UniqueFd tcp(::socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in server{AF_INET, htons(18515), {inet_addr("10.77.0.2")}};
  REQUIRE(::connect(tcp.get(), reinterpret_cast<const sockaddr*>(&server), sizeof server) == 0);
  std::string line = fmt::format("0000:{:06x}:{:06x}:{:02x}", side.qp->number(), link.psn,
                                 fmt::join(side.guest().gid(2).bytes, ""));
  const ssize_t length = std::ssize(line) + 1;
  REQUIRE(::write(tcp.get(), line.c_str(), length) == length);
  REQUIRE(::recv(tcp.get(), line.data(), length, MSG_WAITALL) == length);
  REQUIRE(::write(tcp.get(), "done", 5) == 5);

  Link theirs = link;
  theirs.psn = std::stoul(line.substr(12, 6), nullptr, 16);
  const auto number = static_cast<std::uint32_t>(std::stoul(line.substr(5, 6), nullptr, 16));
  must(move_to_rtr(*side.qp, {.gid = gid_of("10.77.0.2"), .source_index = 2}, number, theirs));
  must(move_to_rts(*side.qp, link));

  // The server sends from the buffer into which it receives.
  for (std::uint32_t round = 0; round < 100; ++round) {
    const Bytes message = pattern(size, round);
    side.mr->write(0, message);
    side.receive(1, {side.sge(size, size)});
    side.post(send_wr(2, {side.sge(0, size)}));
    for (int i = 0; i < 2; ++i) REQUIRE(must(side.cq().wait()).status == 0);
    REQUIRE(side.holds(size, message));
  }
}

}  // namespace verbena::conformance
