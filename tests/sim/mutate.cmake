# Writes OUTPUT: copies of two of the product's files, in which each safeguard can be removed.
file(READ ${ROOT}/actors/qp/qp.cpp qp)
file(READ ${ROOT}/backend/local/local_requester.cpp requester)
set(code "#include \"tests/sim/removed.hpp\"\n${qp}${requester}")

# `@` in the replacement is true when the safeguard is removed.
function(mutate safeguard original replacement)
  string(FIND "${code}" "${original}" place)
  if(place EQUAL -1)
    message(FATAL_ERROR "tests/sim/mutate.cmake: the code no longer has `${original}`")
  endif()
  string(REPLACE "@" "sim::is_removed(\"${safeguard}\")" replacement "${replacement}")
  string(REPLACE "${original}" "${replacement}" code "${code}")
  set(code "${code}" PARENT_SCOPE)
endfunction()

mutate(destroy_fence "drop_all_work(destroy.fence)" "drop_all_work(@ ? Fence() : destroy.fence)")
mutate(worker_fence "self_.fence_workers(" "if (!@) self_.fence_workers(")
mutate(ticket "reply.ticket != ticket_" "(!@ && reply.ticket != ticket_)")
mutate(lease "if (lease_) std::exchange" "if (lease_ && !@) std::exchange")
mutate(flush "held()) flush(" "held() && !@) flush(")
mutate(suspend "return transport_->suspend(" "return @ ? void() : transport_->suspend(")
mutate(saved_psn "persist_psn(archive, psn_)" "if (!@) persist_psn(archive, psn_)")

file(WRITE ${OUTPUT} "${code}")
