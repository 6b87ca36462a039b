#include "device/mlx5/plain_objects.hpp"

#include "device/mlx5/capabilities.hpp"

namespace verbena::mlx5 {

PlainObjects::PlainObjects(const Limits& limits) {
  using enum Command;
  constexpr std::uint32_t many = 1U << log_max_plain_objects;
  kinds_ = {
      {"UAR", alloc_uar, dealloc_uar, {}, first_uar, limits.max_uar},
      {"XRC domain", alloc_xrcd, dealloc_xrcd, {}, 1, many},
      {"transport domain", alloc_transport_domain, dealloc_transport_domain, {}, 1, many},
      {"TIS", create_tis, destroy_tis, {}, 1, many},
      {"TIR", create_tir, destroy_tir, {modify_tir}, 1, many},
      {"RQ table", create_rqt, destroy_rqt, {modify_rqt}, 1, many},
      {"flow table",
       create_flow_table,
       destroy_flow_table,
       {set_flow_table_entry, delete_flow_table_entry},
       1,
       many,
       field::command::flow_table},
      {"flow group",
       create_flow_group,
       destroy_flow_group,
       {},
       1,
       many,
       field::command::flow_group},
  };
}

bool PlainObjects::run(const Call& call) {
  const Command command = call.command();
  const auto kind = std::ranges::find_if(kinds_, [&](const Kind& each) {
    return command == each.create || command == each.destroy ||
           std::ranges::count(each.uses, command) > 0;
  });
  if (kind == kinds_.end()) return false;
  call.finish(command == kind->create ? create(*kind, call) : use(*kind, call));
  return true;
}

// The lowest number that is free, so that the kernel's UARs are the first.
Result<> PlainObjects::create(Kind& kind, const Call& call) {
  const std::size_t index =
      std::find(kind.in_use.begin(), kind.in_use.end(), false) - kind.in_use.begin();
  if (index == kind.count)
    return failure("the guest has {} of kind {}, which is the limit", index, kind.name);
  if (index == kind.in_use.size()) kind.in_use.push_back(false);
  kind.in_use[index] = true;
  call.answer_with(kind.first + index);
  return {};
}

Result<> PlainObjects::use(Kind& kind, const Call& call) {
  const std::uint32_t number = call.input.get(kind.number);
  const std::uint32_t index = number - kind.first;
  if (index >= kind.in_use.size() || !kind.in_use[index]) {
    return failure("there is no {} {}", kind.name, number);
  }
  if (call.command() == kind.destroy) kind.in_use[index] = false;
  return {};
}

}  // namespace verbena::mlx5
