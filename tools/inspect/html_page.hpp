#pragma once
// The style and the script round the graph of `verbena inspect --html`.

#include <string_view>

namespace verbena::inspect {

inline constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>verbena inspect</title>
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1f2430; --soft: #5c6473; --band: #f4f3f9;
  --bad: #c4262e; --requests: #6d3fc0; --doorbells: #2b7bc4; --completions: #23875a;
  --receives: #b7791f }
@media (prefers-color-scheme: dark) { :root { --page: #15161c; --ink: #e6e6ee; --soft: #a3a8b6;
  --band: #20212b; --bad: #ff7b80; --requests: #b596f5 } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 1040px; margin: 1.2em auto; padding: 0 1em }
h1 { font-size: 1.4em; margin: 0 } h2 { font-size: 1.1em; margin: .8em 0 .2em }
p, ul { margin: .2em 0 .8em } p { color: var(--soft) } li b { color: var(--bad) }
pre { font-size: 13px; overflow-x: auto } svg { width: 100% }
text { fill: var(--soft); font-size: 12px }
text.title { fill: var(--ink); font-size: 14px; font-weight: 600 }
.band { fill: var(--band) } .node { cursor: pointer }
.node rect { fill: var(--page); stroke: var(--soft) }
.node.troubled rect { stroke: var(--bad); stroke-width: 2 }
.node.troubled .title { fill: var(--bad) }
.flow { color: var(--soft) } .flow path { fill: none; stroke: currentColor; opacity: .75 }
.flow polygon, .flow text { fill: currentColor }
.requests { color: var(--requests) } .doorbells { color: var(--doorbells) }
.completions { color: var(--completions) } .receives { color: var(--receives) }
.faded { opacity: .12 }
</style></head><body>
<h1>verbena inspect</h1>
)";

inline constexpr std::string_view page_foot = R"(<script>
const flows = [...document.querySelectorAll('.flow')];
const nodes = [...document.querySelectorAll('.node')];
function pick(id) {
  const near = new Set([id]);
  for (const flow of flows) {
    const {from, to} = flow.dataset, touches = from === id || to === id;
    if (touches) near.add(from).add(to);
    flow.classList.toggle('faded', !!id && !touches);
  }
  for (const node of nodes) node.classList.toggle('faded', !!id && !near.has(node.id));
}
document.addEventListener('click', event => pick(event.target.closest('.node')?.id));
document.addEventListener('focusin', event => pick(event.target.closest('.node')?.id));
</script></body></html>
)";

}  // namespace verbena::inspect
