"""Writes an encoder and a decoder that share a weight, their samples, and NumPy's results."""

from pathlib import Path

import numpy as np

from support.ir import constant

generator = np.random.default_rng(0)
shared, own = (generator.normal(size=(32, 32)).astype("f") / 6 for _ in range(2))


def linear(name, source, weight):
    return f"""
  %{name}.weight = {constant(weight)}
  %{name} = linalg.matmul ins(%{source}, %{name}.weight : !t, tensor<32x32xf32>)
      outs(%zeros : !t) -> !t loc("{name}")"""


ZEROS = "%zeros = arith.constant dense<0.0> : !t"
Path("model.mlir").write_text(f"""
!t = tensor<4x32xf32>
func.func @encode(%x: !t {{qgraph.name = "x"}}) -> !t {{
  {ZEROS}{linear("first", "x", shared)}
  return %first : !t
}}
func.func @decode(%state: !t {{qgraph.name = "state"}}) -> !t {{
  {ZEROS}{linear("second", "state", shared)}
  %bounded = math.tanh %second : !t{linear("third", "bounded", own)}
  return %third : !t
}}""")

x, state = generator.normal(size=(2, 8, 4, 32)).astype("f")
# One row a sample is far larger than the others, so a static range ruins only the decoder.
state[:, 0] *= 300
for function, samples in (("encode", x), ("decode", state)):
    Path("samples", function).mkdir(parents=True)
    np.save(f"samples/{function}/all.npy", samples)

arrays = {"input": x[0], "expected": np.tanh(x[0] @ shared @ shared) @ own}
Path("expected.h").write_text(
    "".join(
        f"static float {name}[] = {{{', '.join(map(str, values.ravel()))}}};\n"
        for name, values in arrays.items()
    )
)
