"""Builds ONNX graphs, and compares their exports with ONNX Runtime."""

import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from qgraph_export.commands import main

# The sizes of the symbolic axes, in each sample.
SIZES = ({"n": 2, "h": 7, "w": 10}, {"n": 1, "h": 12, "w": 9})


class Graph:
    """Nodes that read seeded inputs and constants."""

    def __init__(self, seed: int, opset: int = 21) -> None:
        self.random, self.opset = np.random.default_rng(seed), opset
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[str] = []
        self.samples: list[dict[str, Any]] = [{} for _ in SIZES]
        self._count = 0

    def name(self, stem: str) -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def choose(self, *options: Any) -> Any:
        return options[self.random.integers(len(options))]

    def integers(self, low: int, high: int, count: int) -> list[int]:
        """From `low` to `high`, inclusive."""
        return self.random.integers(low, high + 1, count).tolist()

    def floats(self, *shape: int) -> Any:
        return self.random.standard_normal(shape).astype(np.float32)

    def codes(self, dtype: Any, *shape: int) -> Any:
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max + 1, shape).astype(dtype)

    def input(self, *shape: int | str, make: Callable[..., Any] | None = None) -> str:
        name = self.name("x")
        for sample, sizes in zip(self.samples, SIZES, strict=True):
            sample[name] = (make or self.floats)(*(sizes.get(n, n) for n in shape))
        element = helper.np_dtype_to_tensor_dtype(self.samples[0][name].dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def given(self, value: Any) -> str:
        """Passes a fixed value as an input, so that the export cannot know it."""
        return self.input(*np.shape(value), make=lambda *_: np.asarray(value))

    def node(self, op: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """An input is a name, None, or else a constant. `ms.` stands for ONNX Runtime's domain."""
        names = []
        for each in inputs:
            names.append(each or "" if each is None or isinstance(each, str) else self.name("c"))
            if not isinstance(each, str) and each is not None:
                self.constants.append(numpy_helper.from_array(np.asarray(each), names[-1]))
        domain, _, op = op.rpartition(".")
        results = [self.name(op) for _ in range(outputs)]
        attributes = {key: value for key, value in attributes.items() if value is not None}
        domain = "com.microsoft" if domain == "ms" else domain
        self.nodes.append(helper.make_node(op, names, results, domain=domain, **attributes))
        return results[0] if outputs == 1 else results

    def returns(self, *names: str) -> None:
        self.outputs += names

    def attempt(self, op: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> None:
        """Returns a node's results, if ONNX Runtime takes its random attributes."""
        results = self.node(op, *inputs, outputs=outputs, **attributes)
        results = [results] if outputs == 1 else results
        try:
            run_source(self.model(results), self.samples)
        except Exception:
            self.nodes.pop()
        else:
            self.returns(*results)

    def body(self, inputs: Sequence[tuple[Any, Any]], build: Callable[..., Sequence[str]]) -> Any:
        """Returns a subgraph. An input is a type and a shape."""
        outer, self.nodes = self.nodes, []
        values = [
            helper.make_tensor_value_info(
                self.name("b"), helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
            )
            for dtype, shape in inputs
        ]
        results = [self.node("Identity", x) for x in build(*(value.name for value in values))]
        nodes, self.nodes = self.nodes, outer
        outputs = [onnx.ValueInfoProto(name=name) for name in results]
        return helper.make_graph(nodes, self.name("body"), values, outputs)

    def model(self, outputs: Sequence[str] = ()) -> Any:
        values = [onnx.ValueInfoProto(name=name) for name in outputs or self.outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, values, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def run_source(model: Any, samples: Sequence[dict[str, Any]]) -> list[list[Any]]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return [session.run(None, sample) for sample in samples]


def _describe(graph: Graph, name: str) -> str:
    node = next(node for node in graph.nodes if name in node.output)
    constants = {each.name: numpy_helper.to_array(each) for each in graph.constants}
    small = [constants[x].tolist() for x in node.input if x in constants and constants[x].size < 9]
    return f"{helper.printable_node(node)} {small}"


def compare(graph: Graph, name: str, *, fixed: bool = False, step: float = 0) -> None:
    """Prints each result that differs from ONNX Runtime's, and then how many agree.

    With `fixed`, the symbolic axes get the first sample's sizes. One element in a hundred may be
    off by a `step`, as a tie can be rounded either way.
    """
    model, samples = graph.model(), graph.samples[: 1 if fixed else None]
    for value in model.graph.input if fixed else ():
        for axis, size in zip(
            value.type.tensor_type.shape.dim, samples[0][value.name].shape, strict=True
        ):
            axis.dim_value = size
    onnx.save(model, f"{name}.onnx")
    assert main([f"{name}.onnx", "-o", f"{name}.mlir", "--no-check"]) == 0
    Path(name).mkdir()
    for index, sample in enumerate(samples):
        np.savez(f"{name}/{index}.npz", **sample)
    words = [f"{name}.mlir", f"--input={name}", f"--output={name}.out/", "--threads=1"]
    subprocess.run(["quant-run", *words], check=True)
    wrong = set()
    paths = sorted(Path(f"{name}.out").iterdir())
    for path, expected in zip(paths, run_source(model, samples), strict=True):
        for (key, got), wanted in zip(np.load(path).items(), expected, strict=True):
            if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
                how = f"is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}"
            else:
                error = np.abs(got.astype(float) - wanted)
                rounding = 0 if wanted.dtype.kind != "f" else 200 * np.finfo(wanted.dtype).eps
                limit = min(rounding, 4e-3) * np.abs(wanted).max(initial=0)
                if (error <= limit + step).all() and (error > limit).sum() <= error.size / 100:
                    continue
                how = f"is off by {error.max()}"
            if key not in wrong:
                print(f"WRONG {_describe(graph, key)} {how}", flush=True)
            wrong.add(key)
    print(f"{name}: {len(graph.outputs) - len(wrong)} results agree", flush=True)


def print_kernels(name: str) -> None:
    """Prints each kernel with the type that it reads. A packed weight is marked."""
    command = ["quant-opt", f"{name}.mlir", "--quant-prepare", "--quant-fuse"]
    fused = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    packed = set(re.findall(r"(%\w+) = qgraph.reconstruct", fused))
    kernels = re.findall(
        r'= qkernel\.(\w+) "[^"]*" (%\w+)(?:, (%\w+))?.*: \(?tensor<[\d?x]*(\w+)>', fused
    )
    words = (f"{op}.{'packed' if {a, b} & packed else element}" for op, a, b, element in kernels)
    print(f"{name} runs on:", *words, flush=True)
