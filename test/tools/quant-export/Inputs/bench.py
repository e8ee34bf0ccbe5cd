"""Checks the benchmark's arithmetic on cases worked out by hand, and its timing protocol."""

import sys

import numpy as np

from qgraph_bench import metrics
from qgraph_bench.timing import Plan, block_milliseconds, least_milliseconds, median_milliseconds
from qgraph_bench.validation import detections, products

expected = np.array([[3.0, 4.0], [4.0, 3.0]])
assert np.isclose(metrics.sqnr(1.1 * expected, expected), 20)
assert np.isclose(metrics.relative_error(expected + 1, expected), 0.25)
assert metrics.top1_agreement(np.array([[0, 1], [0, 1]]), expected) == 0.5
left, right = np.array([[[1.0, 0.0], [9.0, 9.0]]]), np.array([[[1.0, 1.0], [-9.0, 9.0]]])
assert np.isclose(metrics.embedding_cosine(left, right, np.array([[1, 0]])), 0.5**0.5)
assert metrics.LayerCount.of(
    "%0 = qkernel.conv2d %x, %w : tensor<8x3x3x3xi8>\n"
    "%1 = qkernel.linear %0, %v : tensor<2x8xf32>\n"
    "%2 = linalg.batch_matmul ins(%1, %1)\n"
) == metrics.LayerCount(int8=1, total=3)

# Each engine reports 1 ms if the other is stopped while it runs, and 100 ms if not.
ENGINE = """
import os, pathlib, sys
own, other = map(pathlib.Path, sys.argv[1:])
own.write_text(str(os.getpid()))
print("ready", flush=True)
for line in sys.stdin:
    stopped = "State:\\tT" in pathlib.Path(f"/proc/{other.read_text()}/status").read_text()
    print(*[1 if stopped else 100] * int(line), flush=True)
"""
a, b = f"{sys.argv[1]}.a", f"{sys.argv[1]}.b"
engines = {"a": [sys.executable, "-c", ENGINE, a, b], "b": [sys.executable, "-c", ENGINE, b, a]}
assert median_milliseconds(engines, rounds=3, runs=2) == {"a": 1, "b": 1}
assert least_milliseconds(engines, rounds=3, runs=2, threads=2) == {"a": 1, "b": 1}

# A slow engine gets the fewest rounds.
SLOW = "import sys; print('ready', flush=True); [print(5000, flush=True) for _ in sys.stdin]"
assert block_milliseconds({"a": [sys.executable, "-c", SLOW]}, Plan()) == {"a": [5000] * 3}

# On one thread, an engine's waiting does not count.
SLEEPER = """
import sys, time
print("ready", flush=True)
for line in sys.stdin:
    time.sleep(0.2)
    print(200, flush=True)
"""
sleeper = {"a": [sys.executable, "-c", SLEEPER]}
assert 0 < least_milliseconds(sleeper, rounds=2, runs=1, threads=1)["a"] < 100

# A square is no product of two tensors, and neither is a product that nothing sums.
GENERIC = """
  %0 = linalg.generic {{iterator_types = ["parallel", "{}"]}} ins(%x, %y) {{
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %1 = arith.mulf %a, {} : f32
    %2 = arith.addf %sum, %1 : f32
  }} -> tensor<2xf32>"""
assert products.count_tensor_products(GENERIC.format("reduction", "%b")) == 1
assert products.count_tensor_products(GENERIC.format("reduction", "%a")) == 0
assert products.count_tensor_products(GENERIC.format("parallel", "%b")) == 0
assert products.count_tensor_products("%0 = tosa.conv2d %x\n%1 = linalg.batch_matmul ins") == 2

# The first box moves by 30% of its width, and the second changes its label.
boxes = np.array([[[0.2, 0.2, 0.3, 0.2], [0.7, 0.7, 0.2, 0.2]]])
moved = boxes + np.array([[[0.09, 0, 0, 0], [0, 0, 0, 0]]])
reference = {"logits": np.log([[[0.9, 0.05, 0.05], [0.9, 0.05, 0.05]]]), "pred_boxes": boxes}
other = {"logits": np.log([[[0.6, 0.2, 0.2], [0.05, 0.9, 0.05]]]), "pred_boxes": moved}
agreement = detections.Agreement.of(other, reference)
assert (agreement.total, agreement.found, agreement.extra) == (2, 1, 1)
assert np.allclose([agreement.overlap, agreement.score_error], [0.21 / 0.39, 0.3])
