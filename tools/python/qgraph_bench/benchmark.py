"""Measures the chosen parts of the benchmark, and reports them."""

import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stdout

from qgraph_export.errors import explained

from .arguments import MODEL_PARTS
from .artifacts import prepare
from .comparison import Comparison
from .report import Row, format_report
from .speed import decoder, dynamic, first_result, gemm, gemv, models
from .speed.bench import Bench
from .speed.document import format_json
from .speed.plot import format_plot
from .speed.results import Findings
from .speed.tables import format_findings
from .workloads import WORKLOADS

_SPEED_PARTS: dict[str, Callable[[Bench], None]] = {
    "limits": Bench.measure_limits,
    "gemm": gemm.measure,
    "dynamic": dynamic.measure,
    "gemv": gemv.measure,
    "latency": models.measure,
    "further": models.measure_further,
    "avx2": models.measure_avx2,
    "decoder": decoder.measure,
    "quantize": first_result.measure,
}
_COMPARED_MODELS = ("resnet18", "minilm")


def run_benchmark(options: Namespace) -> int:
    """Returns the exit status."""
    bench = Bench(options)
    tables: dict[str, list[Row]] = {}
    try:
        # Peers print their progress.
        with redirect_stdout(sys.stderr):
            for name, measure in _SPEED_PARTS.items():
                if name in options.part:
                    measure(bench)
            if set(MODEL_PARTS) & set(options.part):
                _compare_models(bench, tables)
    finally:
        # A failure late in a long run still leaves the figures from before it.
        _report(options, bench.findings, tables)
    missed = any(row.met is False for rows in tables.values() for row in rows)
    return int(options.check and (missed or bench.findings.missed))


def _compare_models(bench: Bench, tables: dict[str, list[Row]]) -> None:
    options = bench.options
    for workload in map(WORKLOADS.__getitem__, options.model or _COMPARED_MODELS):
        files = prepare(workload, options.data, bench.cache)
        comparison = Comparison(files, bench.compiler)
        bench.findings.add_versions("onnxruntime", "torch")
        rows = tables[f"{workload.source}, {workload.scheme}"] = [comparison.settings]
        if "accuracy" in options.part:
            rows += comparison.accuracy()
        if "float" in options.part:
            for threads in options.threads:
                rows.append(comparison.float_latency(threads, bench.plan))
        if "memory" in options.part and workload.is_static:
            rows += comparison.memory()
        if "deploy" in options.part and not workload.is_text:
            rows += comparison.deployment()


def _report(options: Namespace, findings: Findings, tables: dict[str, list[Row]]) -> None:
    print(format_findings(findings), *format_report(tables), sep="\n\n")
    for path, text in (
        (options.json, format_json(findings, tables)),
        (options.plot, format_plot(findings)),
    ):
        if path:
            with explained(f"write '{path}'"):
                path.write_text(text)
