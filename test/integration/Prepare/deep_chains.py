"""Prepares two long residual chains under a limit on CPU time."""

import resource

from support.ir import constant
from support.seeded import normal
from support.tools import run

LAYERS = 1200
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))


def make_chain(rows):
    """x += leaky_relu(x . w) * gate, where the gate is one number a row, and no router's."""
    x, gate = f"tensor<{rows}x8xf32>", f"tensor<{rows}x1xf32>"
    lines = []
    for i in range(LAYERS):
        size = f"%n{i}" if rows == "?" else ""
        lines.append(f"""
          %n{i} = tensor.dim %x{i}, %c0 : {x}
          %w{i} = {constant(normal(8, 8))}
          %e{i} = tensor.empty({size}) : {x}
          %z{i} = linalg.fill ins(%zero : f32) outs(%e{i} : {x}) -> {x}
          %y{i} = linalg.matmul ins(%x{i}, %w{i} : {x}, tensor<8x8xf32>) outs(%z{i} : {x}) -> {x}
          %f{i} = linalg.map ins(%y{i} : {x}) outs(%e{i} : {x}) (%a: f32, %o: f32) {{
            %positive = arith.cmpf ugt, %a, %zero : f32
            %leak = arith.mulf %a, %slope : f32
            %chosen = arith.select %positive, %a, %leak : f32
            linalg.yield %chosen : f32
          }}
          %g{i} = tensor.extract_slice %x{i}[0, 0] [{size or rows}, 1] [1, 1] : {x} to {gate}
          %h{i} = linalg.generic {{indexing_maps = [#all, #row, #all],
              iterator_types = ["parallel", "parallel"]}}
              ins(%f{i}, %g{i} : {x}, {gate}) outs(%e{i} : {x}) {{
            ^bb0(%a: f32, %b: f32, %o: f32):
              %product = arith.mulf %a, %b : f32
              linalg.yield %product : f32
          }} -> {x}
          %x{i + 1} = linalg.add ins(%x{i}, %h{i} : {x}, {x}) outs(%e{i} : {x}) -> {x}""")
    return f"""#all = affine_map<(i, j) -> (i, j)>
      #row = affine_map<(i, j) -> (i, 0)>
      func.func @main(%x0: {x}) -> {x} {{
        %c0 = arith.constant 0 : index
        %zero = arith.constant 0.0 : f32
        %slope = arith.constant 0.125 : f32
        {"".join(lines)}
        return %x{LAYERS} : {x}
      }}"""


for rows in (1, "?"):
    prepared = run(
        "quant-opt", "--quant-prepare", "--mlir-disable-threading", stdin=make_chain(rows)
    )
    assert prepared.count('qgraph.layer = "linear_') == LAYERS, rows
    assert prepared.count("tensor.dim") == (rows == "?"), rows
