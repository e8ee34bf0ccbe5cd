"""`python -m qgraph_bench`: the benchmark, in an environment that has its requirements."""

import sys

from qgraph_export.commands import silence_libraries
from qgraph_export.errors import run_tool

from .arguments import parse_arguments
from .artifacts import prepare
from .comparison import Comparison
from .report import Row, format_report
from .workloads import WORKLOADS


def main() -> int:
    """Measures the chosen parts of the chosen models, and prints the report."""
    options = parse_arguments(sys.argv[1:])
    silence_libraries()
    tables: dict[str, list[Row]] = {}
    try:
        for workload in map(WORKLOADS.__getitem__, options.model):
            files = prepare(workload, options.data, options.build / "bench")
            comparison = Comparison(workload, files, options.build / "bin")
            rows = tables[f"{workload.source}, {workload.scheme}"] = comparison.models()
            if "accuracy" in options.part:
                rows += comparison.accuracy()
            if "latency" in options.part:
                for threads in options.threads:
                    rows += comparison.latency(threads, options.rounds, options.runs)
            if "quantize" in options.part and workload.is_static:
                rows += comparison.quantization_time()
            if "memory" in options.part and workload.is_static:
                rows += comparison.memory()
            if "deploy" in options.part and not workload.is_text:
                rows += comparison.deployment()
    finally:
        # A failure late in a long run still leaves the figures from before it.
        if tables:
            print(format_report(tables))
    missed = any(row.met is False for rows in tables.values() for row in rows)
    return int(options.check and missed)


sys.exit(run_tool("bench", main))
