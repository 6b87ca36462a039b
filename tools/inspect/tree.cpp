#include <fmt/ranges.h>

#include "tools/inspect/counters.hpp"
#include "tools/inspect/formats.hpp"
#include "tools/inspect/text.hpp"

namespace verbena::inspect {
namespace {

struct Branch {
  std::string title;
  std::string facts;
  std::vector<std::string> details;
  Problems problems;
  std::vector<Branch> children;
};

std::string mail_text(const ActorReport& actor) {
  return fmt::format("mailbox {}, {} handled", actor.mailbox_depth, short_number(actor.messages));
}

std::string errors_text(const Traffic& traffic) {
  std::vector<std::string> errors;
  for_each_error(traffic, [&](std::string_view status, std::uint64_t count) {
    errors.push_back(fmt::format("{} {}", count, status));
  });
  return errors.empty() ? "no errors" : "errors: " + joined(errors, ", ");
}

std::string retries_text(const Traffic& traffic) {
  return fmt::format("retries {}, RNR retries {}, dropped {}, {}", short_number(traffic.retries),
                     short_number(traffic.rnr_retries), short_number(traffic.dropped),
                     errors_text(traffic));
}

Branch branch_of(const QpView& view, Keys keys) {
  const QpReport& qp = *view.report;
  Branch branch{.title = title_of(qp), .problems = view.problems};
  if (!qp.actor.answered) return branch;
  const QpSpec& spec = qp.spec;
  const Traffic& traffic = qp.traffic;
  std::string& facts = branch.facts;
  append(facts, "{} {}", to_string(spec.type), to_string(qp.attributes.state));
  if (is_connected(qp)) append(facts, " → {}", peer_text(view));
  append(facts, "; sends {}/{}, ", qp.pending_sends, spec.max_sends);
  facts += spec.uses_srq ? fmt::format("SRQ {}", raw(spec.srq))
                         : fmt::format("receives {}/{}", qp.pending_receives, spec.max_receives);
  append(facts, ", CQ {}", raw(spec.send_cq));
  if (spec.receive_cq != spec.send_cq) append(facts, " and {}", raw(spec.receive_cq));
  append(facts, "; {}", mail_text(qp.actor));

  const bool has_trouble =
      traffic.retries + traffic.rnr_retries + traffic.dropped + traffic.error_completions() > 0;
  if (requests_of(traffic) + arrivals_of(traffic) + traffic.bytes_received + traffic.bytes_sent >
      0) {
    branch.details.push_back(
        fmt::format("{} requests, {} receives, {} out, {} in", short_number(requests_of(traffic)),
                    short_number(arrivals_of(traffic)), short_bytes(traffic.bytes_sent),
                    short_bytes(traffic.bytes_received)));
  }
  if (has_trouble) branch.details.push_back(retries_text(traffic));
  if (qp.last_fault != Fault::none && qp.attributes.state < QpState::sqe) {
    branch.details.push_back(fmt::format("last error: {}", describe(qp.last_fault)));
  }
  for (const Failure& failure : qp.failures) {
    if (failure.request || failure.refused)
      branch.details.push_back("error: " + describe(failure, keys));
  }
  return branch;
}

Branch branch_of(const QueueView<CqReport>& view) {
  const CqReport& cq = *view.report;
  return {fmt::format("CQ {}", id_of(cq)),
          fmt::format("{}/{} unpolled, {}, {} written; {}", cq.depth, cq.capacity,
                      cq.armed ? "armed" : "not armed", short_number(cq.traffic.completions),
                      mail_text(cq.actor)),
          {},
          view.problems};
}

Branch branch_of(const QueueView<SrqReport>& view) {
  const SrqReport& srq = *view.report;
  return {fmt::format("SRQ {}", id_of(srq)),
          fmt::format("receives {}/{}, limit {}; {}", srq.pending_receives, srq.capacity, srq.limit,
                      mail_text(srq.actor)),
          {},
          view.problems};
}

Branch branch_of(const AdapterReport& adapter) {
  return {"adapter",
          fmt::format("{}, {} commands ({} refused), {} interrupts; {}",
                      adapter.active ? "active" : "not active", short_number(adapter.commands),
                      short_number(adapter.failed_commands), short_number(adapter.interrupts),
                      mail_text(adapter.actor))};
}

Branch branch_of(const EthernetReport& port) {
  const auto n = short_number;
  return {
      "Ethernet port",
      fmt::format("{:02x}, link {}; frames: {} out ({} more forbidden), {} in ({} more missed); {}",
                  fmt::join(port.mac, ":"), port.link_up ? "up" : "down", n(port.frames_sent),
                  n(port.frames_forbidden), n(port.frames_received), n(port.frames_missed),
                  mail_text(port.actor))};
}

std::vector<std::string> device_details(const DeviceView& view) {
  std::vector<std::string> gids;
  for (const BoundGid& bound : view.report()->gids) {
    gids.push_back(fmt::format("[{}] {}", bound.index, to_string(bound.gid)));
  }
  std::vector<std::string> usage;
  for (const Usage& each : usage_of(*view.report())) {
    usage.push_back(
        each.name.ends_with("bytes")
            ? fmt::format("{} {}/{}", each.label, short_bytes(each.used), short_bytes(each.limit))
            : fmt::format("{} {}/{}", each.label, each.used, each.limit));
  }
  const Traffic& t = view.traffic;
  const auto n = short_number;
  const std::span<const std::string> limits = usage;
  return {
      "GIDs    " + (gids.empty() ? "none" : joined(gids, ", ")),
      "in use  " + joined(limits.first(4), ", "),
      "        " + joined(limits.subspan(4), ", "),
      fmt::format("out     {} sends, {} writes, {} reads, {} atomics, {} MADs, {}", n(t.sends),
                  n(t.writes), n(t.reads), n(t.atomics), n(t.mads_sent), short_bytes(t.bytes_sent)),
      fmt::format("in      {} receives, {} MADs, {}; {} receive buffers of {}", n(t.receives),
                  n(t.mads_received), short_bytes(t.bytes_received), n(t.receive_buffers),
                  short_bytes(t.receive_buffer_bytes)),
      fmt::format("CQEs    {} written, {} missing; polls: {} by the guest, {} by the backend",
                  n(t.completions), n(t.missing_completions), n(view.report()->adapter.guest_polls),
                  n(t.backend_polls)),
      "trouble " + retries_text(t)};
}

Branch qp_summary(const DeviceView& view) {
  std::vector<std::string> states;
  for (const auto& [state, count] : view.qps_by_state) {
    states.push_back(fmt::format("{} {}", count, to_string(state)));
  }
  Branch branch{fmt::format("{} more QPs", view.qps.left_out),
                fmt::format("(--all lists them) of {} in all: {}", view.report()->qps.size(),
                            joined(states, ", "))};
  for (const auto& [kind, count] : view.qps_by_problem) {
    branch.problems.push_back({kind, fmt::format("{} with {}", counted(count, "QP"), kind)});
  }
  return branch;
}

Branch branch_of(const Finding& finding) {
  std::vector<std::string> lines = finding.lines();
  Branch branch{"sanitizer", counted(finding.count, "time")};
  branch.details.assign(lines.begin(), lines.end());
  return branch;
}

Branch branch_of(const DeviceView& view, Keys keys) {
  const control::DeviceLabel& label = view.snapshot->label;
  Branch branch{.title = "device " + label.name,
                .facts = fmt::format("{} backend, fabric {}", label.backend, label.fabric),
                .problems = view.problems};
  if (view.report() == nullptr) return branch;
  append(branch.facts, "; {}", mail_text(view.report()->actor));
  branch.details = device_details(view);

  std::vector<Branch>& children = branch.children;
  const auto add = [&](const auto& list, std::string_view kind) {
    for (const auto& queue : list.shown) {
      if constexpr (std::is_same_v<decltype(queue), const QpView&>) {
        children.push_back(branch_of(queue, keys));
      } else {
        children.push_back(branch_of(queue));
      }
    }
    if (list.left_out > 0) children.push_back({fmt::format("{} more {}", list.left_out, kind)});
  };
  children.push_back(branch_of(view.report()->adapter));
  for (const EthernetReport& port : view.report()->ports) children.push_back(branch_of(port));
  add(view.cqs, "CQs");
  add(view.srqs, "SRQs");
  add(view.qps, "QPs");
  if (view.qps.left_out > 0) children.back() = qp_summary(view);
  for (const Finding* finding : view.findings) children.push_back(branch_of(*finding));
  return branch;
}

Branch branch_of(const View& view, Keys keys) {
  const control::Snapshot& snapshot = *view.snapshot;
  const std::uint64_t seconds = snapshot.uptime_ns / 1'000'000'000;
  Branch root{"runtime", fmt::format("pid {}, up {}:{:02}:{:02}, {}, {}", snapshot.pid,
                                     seconds / 3600, seconds / 60 % 60, seconds % 60,
                                     counted(snapshot.workers.size(), "worker"),
                                     counted(snapshot.devices.size(), "device"))};
  for (std::uint32_t index = 0; index < snapshot.workers.size(); ++index) {
    Branch worker{fmt::format("worker {}", index)};
    if (!snapshot.workers[index].answered) {
      worker.problems.push_back({"no_answer", "it did not answer in time"});
    }
    for (const DeviceView& device : view.devices) {
      if (raw(device.snapshot->label.worker) != index) continue;
      worker.children.push_back(branch_of(device, keys));
    }
    root.children.push_back(std::move(worker));
  }
  if (view.devices.empty() && !snapshot.devices.empty()) root.details = {"nothing matches"};
  return root;
}

void draw(std::string& out, const Branch& branch, const std::string& indent, bool coloured) {
  const auto styled = [&](std::string_view style, const std::string& text) {
    return coloured ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : text;
  };
  append(out, "{}{}{}\n", styled("1", branch.title), branch.facts.empty() ? "" : "  ",
         branch.facts);
  const std::string margin = indent + (branch.children.empty() ? "  " : "│ ");
  for (const std::string& detail : branch.details) append(out, "{}{}\n", margin, detail);
  for (const Problem& problem : branch.problems) {
    append(out, "{}{}\n", margin, styled("31", "! " + problem.text));
  }
  for (const Branch& child : branch.children) {
    const bool is_last = &child == &branch.children.back();
    append(out, "{}{}", indent, is_last ? "└─ " : "├─ ");
    draw(out, child, indent + (is_last ? "   " : "│  "), coloured);
  }
}

}  // namespace

std::string to_tree(const View& view, bool coloured, Keys keys) {
  std::string out;
  draw(out, branch_of(view, keys), "", coloured);
  return out;
}

}  // namespace verbena::inspect
