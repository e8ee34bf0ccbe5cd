"""Takes the demo through upstream's quant types and stock mlir-opt, under each scheme."""

import re
from pathlib import Path

import numpy as np

from support.tools import evaluate, quantize, run


def round_trip(name, options, samples="input.npz"):
    """Returns the results after the round trip, and before it."""
    quantize(f"{options} calibration=calibration.npz", output="q.mlir")
    run("quant-opt", "q.mlir", "--quant-to-upstream", "-o=exported.mlir")
    run("mlir-opt", "exported.mlir", f"-o={name}.mlir")
    # Importing divides by the scale, which is all that may differ.
    text = Path("q.mlir").read_text()
    Path("divides.mlir").write_text(re.sub(r"(qgraph\.quantize [^{\n]*\{)", r"\1divide, ", text))
    return evaluate(samples, f"{name}.mlir"), evaluate(samples, "divides.mlir")


for scheme in ["W8A8", "A8W4", "A16W8"]:
    np.testing.assert_array_equal(*round_trip(scheme, f"scheme={scheme}"), scheme)

actual, expected = round_trip("dynamic", "scheme=W8A8_DYNAMIC")
np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max())

np.save("codes.npy", np.random.default_rng(0).integers(-128, 128, (4, 1, 64, 64), np.int8))
np.testing.assert_array_equal(*round_trip("borders", "recipe=borders.yaml", "codes.npy"))
