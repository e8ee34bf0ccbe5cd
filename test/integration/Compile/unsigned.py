"""Writes a model that adds 1 to unsigned integers of each width, and runs it."""

from pathlib import Path

import numpy as np

from support.tools import run_ours

WIDTHS = (8, 16, 32, 64)
types = ", ".join(f"tensor<2xui{n}>" for n in WIDTHS)
arguments = ", ".join(f"%x{n}: tensor<2xui{n}>" for n in WIDTHS)
body = "".join(
    f"""
    %a{n} = tensor.bitcast %x{n} : tensor<2xui{n}> to tensor<2xi{n}>
    %one{n} = arith.constant dense<1> : tensor<2xi{n}>
    %b{n} = arith.addi %a{n}, %one{n} : tensor<2xi{n}>
    %y{n} = tensor.bitcast %b{n} : tensor<2xi{n}> to tensor<2xui{n}>"""
    for n in WIDTHS
)
results = ", ".join(f"%y{n}" for n in WIDTHS)
Path("net.mlir").write_text(
    f"func.func @main({arguments}) -> ({types}) {{{body}\n return {results} : {types}\n}}"
)
given = [np.array([2**n - 2, 2 ** (n - 1) - 1], f"uint{n}") for n in WIDTHS]
np.savez("negative.npz", *[np.array([-1, 0])] * 4)
for x, y in zip(given, run_ours("net.mlir", given), strict=True):
    assert y.dtype == x.dtype and y.tolist() == [n + 1 for n in x.tolist()], (x, y)
