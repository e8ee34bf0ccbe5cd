"""Prints the benchmark's report of made-up times, and checks its JSON and its plot."""

import json
from xml.etree import ElementTree

from qgraph_bench.speed.document import format_json
from qgraph_bench.speed.plot import format_plot
from qgraph_bench.speed.results import OURS, Findings, Limits, Result, Series, Target, Work
from qgraph_bench.speed.tables import format_findings

limits = Limits(1, "avx2", multiply_adds=100e9, streamed_bytes=10e9)
findings = Findings("A <CPU>", 2, limits=[limits])


def row(case, threads, ours, peer, work, tokens=None):
    slower = Series("Peer", "slow", [9 * each for each in peer])
    result = Result(case, threads, [Series(OURS, "", ours), slower, Series("Peer", "fast", peer)])
    result.share, result.tokens = limits.share(work, result.ours.median), tokens
    return result


findings.add_section("a", "Products", Target(mean=1.5, ratio=0.9)).results += [
    row("lead", 1, [1, 2, 4], [8, 8, 8], Work(multiply_adds=1e8)),
    row("tie", 1, [2, 2, 2], [2, 2, 2], Work(multiply_adds=1e8)),
    row("lead", 2, [1, 1, 1], [8, 8, 8], Work(multiply_adds=1e8)),
    row("tie", 2, [2, 2, 2], [1, 1, 1], Work(multiply_adds=1e8)),
]
findings.add_section("b", "Streams", Target(ratio=1, share=0.85)).results.append(
    row("token", 1, [2], [4], Work(streamed_bytes=1e7), tokens=1)
)
findings.add_section("c", "Absent", Target(mean=1)).notes.append("Skipped: no peer.")
print(format_findings(findings))

assert findings.missed
document = json.loads(format_json(findings, {}))
first = document["sections"][0]["results"][0]
assert document["version"] == 1
assert (first["ratio"], first["spread"], first["best_peer"]["setting"]) == (4, [2, 8], "fast")
assert len(ElementTree.fromstring(format_plot(findings)).findall("{*}circle/{*}title")) == 5
