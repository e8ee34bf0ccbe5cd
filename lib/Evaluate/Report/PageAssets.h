//===- PageAssets.h - The style and script of a report's page ---*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_REPORT_PAGEASSETS_H
#define QGRAPH_LIB_EVALUATE_REPORT_PAGEASSETS_H

#include "llvm/ADT/StringRef.h"

namespace mlir::qgraph {

constexpr llvm::StringLiteral kPageHead = R"(<!DOCTYPE html>
<html lang='en'><head><meta charset='utf-8'>
<meta name='viewport' content='width=device-width, initial-scale=1'>
<meta http-equiv='Content-Security-Policy' content="default-src 'none';
  style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>QGraph report</title>
<style>
body { font: 14px/1.4 system-ui, sans-serif; color: #1c2430; background: #fff;
  max-width: 1100px; margin: 20px auto; padding: 0 16px;
  overflow-wrap: anywhere }
h1 { font-size: 22px; margin: 0 }
h2 { font-size: 16px; margin: 22px 0 2px }
p { margin: 2px 0 8px }
p, small { color: #566070 }
pre, .cards div { background: #f3f5f8; border-radius: 6px; padding: 10px 14px;
  margin: 0 }
pre { overflow-x: auto }
.cards { display: flex; flex-wrap: wrap; gap: 12px }
.cards div { flex: 1 1 240px }
.cards b { display: block; font-size: 22px }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: 3px 8px; border-bottom: 1px solid #e2e6ec }
th { position: sticky; top: 0; background: #fff }
th button { all: unset; cursor: pointer; white-space: nowrap }
th button:focus-visible { outline: auto }
th[aria-sort=ascending] button::after { content: ' \25b2' }
th[aria-sort=descending] button::after { content: ' \25bc' }
.number { text-align: right; font-variant-numeric: tabular-nums }
.ranges { display: grid; gap: 14px;
  grid-template-columns: repeat(auto-fill, minmax(240px, 1fr)) }
figure { margin: 0 }
figure small { display: block }
svg { display: block; width: 100%; overflow: visible }
svg text { font-size: 11px; fill: #566070 }
polyline { fill: none; stroke: #1f5fbf; stroke-width: 2; pointer-events: none }
.grid { stroke: #e2e6ec }
.own { fill: #eda14f; color: #b8650a }
.sum, .bins { fill: #1f5fbf; color: #1f5fbf }
.range { fill: #e2f3e5; stroke: #2c8a43 }
</style></head><body>
)";

/// Cells without a value sort last in both directions.
constexpr llvm::StringLiteral kPageTail = R"(<script>
const table = document.getElementById('layers'), body = table.tBodies[0];
const heads = [...table.tHead.rows[0].cells];
heads.forEach((head, column) => head.onclick = () => {
  const sign = head.getAttribute('aria-sort') == 'ascending' ? -1 : 1;
  heads.forEach(other => other.removeAttribute('aria-sort'));
  head.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');
  const numeric = head.classList.contains('number');
  const rows = [...body.rows].map(row => {
    const cell = row.cells[column];
    return [numeric ? Number(cell.dataset.value) : cell.textContent, row];
  });
  rows.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) ||
                          sign * ((a > b) - (a < b)));
  body.replaceChildren();
  rows.forEach(([, row]) => body.append(row));
});
</script></body></html>
)";

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_REPORT_PAGEASSETS_H
