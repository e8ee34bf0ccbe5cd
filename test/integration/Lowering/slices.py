"""A sliced batch must give the bits of its samples run one by one, which are not sliced."""

import re
from pathlib import Path

import numpy as np

from support.ir import tensor_type
from support.metrics import sqnr
from support.random_graphs import Graph
from support.tools import run, run_ours

BATCH = 7


def convolutions(graph, x):
    """A wide tensor between two narrow ones, with a residual from outside the slices."""

    def conv(x, outputs):
        batch, height, width, channels = x[1]
        inputs = [
            graph.padded(x, [0, 1, 1, 0], [0, 1, 1, 0], "0.0"),
            graph.weights([outputs, 3, 3, channels]),
        ]
        init = graph.filled([batch, height, width, outputs])
        return graph.structured("conv_2d_nhwc_fhwc", inputs, init)

    wide = graph.elementwise([conv(x, 96)], "%y = math.sin %a : f32")
    return graph.elementwise([conv(wide, x[1][3]), x], "%y = arith.addf %a, %b : f32")


def attention(graph, x):
    """The scores are wide, and the keys are transposed. The sine keeps it from being one kernel."""
    batch, height, width, depth = x[1]
    rows = height * width
    x = graph.reshape("collapse", x, [[0], [1, 2], [3]], [batch, rows, depth])
    scores = graph.structured(
        "batch_matmul", [x, graph.transpose(x, [0, 2, 1])], graph.filled([batch, rows, rows])
    )
    shares = graph.structured("softmax dimension(2)", [scores], graph.empty(scores[1]))
    shares = graph.elementwise([shares], "%y = math.sin %a : f32")
    return graph.structured("batch_matmul", [shares, x], graph.filled(x[1]))


def write_model(path, build, shape):
    graph = Graph(0)
    graph.channels_last, graph.channel = True, 3
    y = build(graph, ("%x", shape))
    result = tensor_type(y[1])
    path.write_text(
        f"func.func @main(%x: {tensor_type(shape)}) -> {result} {{\n"
        + "\n".join(graph.lines)
        + f"\nreturn {y[0]} : {result}\n}}\n"
    )


def is_sliced(model):
    return "call @qrt_cpu_context_threads" in run("quant-opt", model, "--quant-lower")


def check(build, shape, scheme):
    sliced, single = Path("sliced.mlir"), Path("single.mlir")
    x = np.random.default_rng(0).normal(size=[BATCH, *shape]).astype(np.float32)
    write_model(sliced, build, x.shape)
    np.savez("samples.npz", x)
    settings = f"scheme={scheme} calibration=samples.npz algorithms=none"
    if scheme != "FLOAT":
        run("quant-opt", sliced, f"--quantize={settings}", "-o", sliced)
    text = run("quant-opt", sliced)
    single.write_text(re.sub(rf"(tensor<|output_shape \[){BATCH}(?!\d)", r"\g<1>1", text))
    assert is_sliced(sliced)
    assert not is_sliced(single)

    (expected,) = run_ours(single, [x])
    for threads in (1, 2, 3):
        (actual,) = run_ours(sliced, [x], f"--threads={threads}")
        np.testing.assert_array_equal(actual, expected)
    print(build.__name__, scheme, "agrees")


for scheme in ("FLOAT", "W8A8"):
    check(convolutions, [31, 32, 4], scheme)
    check(attention, [17, 18, 8], scheme)


def write_prompt_model(path):
    """A wide tensor between two narrow ones, for any number of tokens."""
    graph = Graph(0)
    narrow, wide = "tensor<?x16xf32>", "tensor<?x1024xf32>"
    (up, _), (down, _) = graph.weights([16, 1024]), graph.weights([1024, 16])
    weights = "\n".join(graph.lines)
    path.write_text(f"""func.func @main(%x: {narrow}) -> {narrow} {{
{weights}
%axis = arith.constant 0 : index
%nothing = arith.constant 0.0 : f32
%tokens = tensor.dim %x, %axis : {narrow}
%narrow = tensor.empty(%tokens) : {narrow}
%wide = tensor.empty(%tokens) : {wide}
%narrow_zeros = linalg.fill ins(%nothing : f32) outs(%narrow : {narrow}) -> {narrow}
%wide_zeros = linalg.fill ins(%nothing : f32) outs(%wide : {wide}) -> {wide}
%first = linalg.tanh ins(%x : {narrow}) outs(%narrow : {narrow}) -> {narrow}
%hidden = linalg.matmul ins(%first, {up} : {narrow}, tensor<16x1024xf32>) outs(%wide_zeros : {wide}) -> {wide}
%active = linalg.tanh ins(%hidden : {wide}) outs(%wide : {wide}) -> {wide}
%y = linalg.matmul ins(%active, {down} : {wide}, tensor<1024x16xf32>) outs(%narrow_zeros : {narrow}) -> {narrow}
return %y : {narrow}
}}""")  # noqa: E501


def check_prompt():
    model, quantized = Path("prompt.mlir"), Path("quantized.mlir")
    write_prompt_model(model)
    run("quant-opt", model, "--quantize=scheme=W8A8_DYNAMIC", "-o", quantized)
    assert is_sliced(quantized)
    x = np.random.default_rng(0).normal(size=[1000, 16]).astype(np.float32)
    (expected,) = run_ours(quantized, [x[-7:]])
    results = [run_ours(quantized, [x], f"--threads={threads}")[0] for threads in (1, 3)]
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(results[0][-expected.size :], expected)
    assert sqnr(results[0], run_ours(model, [x])[0]) > 30
    print("a prompt of any length agrees")


check_prompt()
