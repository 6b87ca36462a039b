// All that a backend cannot do, and the cases that it therefore skips, whole or in one section.

#include "tests/conformance/skips.hpp"

#include <algorithm>
#include <set>

#include "tests/catch.hpp"

namespace verbena::conformance {
namespace {

struct Gap {
  std::set<std::string_view> backends;
  bool Traits::*trait;
  std::string_view reason;
  std::set<std::string_view> cases;
};

const std::vector<Gap>& declared_gaps() {
  static const std::vector<Gap> gaps{
      {{"roce", "verbs"},
       &Traits::one_runtime,
       "the network, and not a fabric, decides who holds a GID and who reaches whom",
       {
           "a GID that another device holds is taken only once it is free",
           "fabrics keep tenants apart",
           "retries run out when the peer is gone",
       }},
      {{"verbs"},
       &Traits::own_responder,
       "the host's NIC makes the responder's checks",
       {
           "ends whose path MTUs differ exchange only what fits one packet at both",
           "a connection ends when either of its GIDs goes",
           "a CQ armed for solicited completions waits for one, or for an error",
           "a datagram that finds no receive is dropped and counted",
           "lengths whose sum passes 2 GiB, or wraps at 4 GiB, are refused",
           "retries run out when the peer is gone",
           "nothing that a stranger sends takes a buffer of QP1 or fails it",
           "a receive counts even if its doorbell was never rung",
           "a peer cannot invalidate an ordinary region",
       }},
  };
  return gaps;
}

}  // namespace

bool applies(bool Traits::*trait) {
  const Traits& traits = backend_traits();
  const std::string name = Catch::getResultCapture().getCurrentTestName();
  const auto gap = std::ranges::find_if(declared_gaps(), [&](const Gap& each) {
    return each.trait == trait && each.backends.contains(traits.backend) &&
           each.cases.contains(name);
  });
  const bool is_declared = gap != declared_gaps().end();
  if (traits.*trait) {
    if (is_declared) FAIL("skips.cpp lists this case, but " << traits.backend << " can run it");
    return true;
  }
  if (!is_declared) FAIL(traits.backend << " cannot run this case, and skips.cpp does not say so");
  WARN("skipped on " << traits.backend << ", where " << gap->reason);
  return false;
}

}  // namespace verbena::conformance
