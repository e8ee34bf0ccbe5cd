"""Times preparing and annotating, on a large model and on long chains of sharing ops."""

from pathlib import Path

from ..compiler import mlir_opt
from ..context import Context
from ..processes import least_cpu_seconds
from ..report import Outcome, progress

_ANNOTATE = ("--quant-prepare", "--quant-annotate", "-o", "/dev/null")
_SHORT, _LONG = 10_000, 100_000
_LIMIT_TO_CANONICALIZE = 10
# Ten times the ops, with room for the caches that the longer chain outgrows.
_LIMIT_OF_GROWTH = 15
_IMAGE = "tensor<1x4x4x4xf32>"


def check(context: Context, outcome: Outcome) -> None:
    """Fails if either ratio of processor times is above its limit."""
    context.select(())
    command = context.compiler.opt_command
    model = context.data / "models" / "hlo_mobilebert.mlir"
    short, long = (_write_chain(length, context.folder) for length in (_SHORT, _LONG))
    comparisons = {
        "`hlo_mobilebert`, against `mlir-opt --canonicalize`": (
            command(model, *_ANNOTATE),
            mlir_opt(model, "--canonicalize", "-o", "/dev/null"),
            _LIMIT_TO_CANONICALIZE,
        ),
        f"{_LONG:,} sharing ops, against {_SHORT:,}": (
            command(long, *_ANNOTATE),
            command(short, *_ANNOTATE),
            _LIMIT_OF_GROWTH,
        ),
    }
    explained = context.compiler.report(short, *_ANNOTATE[:2], "--quant-explain")
    outcome.require(explained.count("#qgraph.shared") >= _SHORT, "the chain does not share a scale")
    rows = []
    for title, (measured, reference, limit) in comparisons.items():
        progress(title)
        seconds, base = least_cpu_seconds(measured), least_cpu_seconds(reference)
        rows.append((title, f"{seconds:.2f} s", f"{base:.2f} s", f"{seconds / base:.1f}", limit))
        outcome.require(seconds <= limit * base, f"{title}: more than {limit} times as long")
    outcome.add_table("Time to annotate", ("What", "Time", "Reference", "Ratio", "Limit"), rows)


def _write_chain(length: int, folder: Path) -> Path:
    """Writes max pools between two convolutions. Unlike reshapes, they cannot be folded away."""
    lines = [
        f"func.func @main(%x: {_IMAGE}) -> {_IMAGE} {{",
        f"%zero = arith.constant dense<0.0> : {_IMAGE}",
        f"%lowest = arith.constant dense<0xFF800000> : {_IMAGE}",
        "%weight = arith.constant dense<0.5> : tensor<4x4x1x1xf32>",
        "%window = tensor.empty() : tensor<1x1xf32>",
        _convolution("%0", "%x"),
        *(
            f"%{i + 1} = linalg.pooling_nchw_max ins(%{i}, %window : {_IMAGE}, tensor<1x1xf32>) "
            f"outs(%lowest : {_IMAGE}) -> {_IMAGE}"
            for i in range(length)
        ),
        _convolution("%y", f"%{length}"),
        f"return %y : {_IMAGE}",
        "}",
    ]
    path = folder / f"chain-{length}.mlir"
    path.write_text("\n".join(lines))
    return path


def _convolution(result: str, source: str) -> str:
    return (
        f"{result} = linalg.conv_2d_nchw_fchw ins({source}, %weight : {_IMAGE}, "
        f"tensor<4x4x1x1xf32>) outs(%zero : {_IMAGE}) -> {_IMAGE}"
    )
