"""Graphs of named layers whose weights are arguments, and folders of those weights."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support import safetensors_io
from support.ir import tensor_type
from support.seeded import random
from support.tools import run, run_ours


@dataclass
class Layer:
    """A linear layer or an embedding of [N, K], or experts of [E, N, K]."""

    name: str
    shape: tuple[int, ...]
    weight: str = ""
    is_embedding: bool = False
    has_bias: bool = False

    def __post_init__(self):
        self.weight = self.weight or f"{self.name}.weight"

    def make_probes(self, dtype):
        """Inputs that make the result hold the whole weight."""
        if self.is_embedding:
            return [np.arange(self.shape[0])]
        *experts, _, k = self.shape
        if not experts:
            return [np.eye(k, dtype=dtype)]
        return [np.tile(np.eye(k, dtype=dtype), (experts[0], 1)), np.arange(experts[0]).repeat(k)]

    def to_weight(self, result):
        if self.is_embedding:
            return result.reshape(self.shape)
        *experts, n, k = self.shape
        return result.reshape(*experts, k, n).swapaxes(-1, -2)


def gather(result, table, shape, indices, count, element):
    loops = ", ".join(f"d{axis}" for axis in range(len(shape)))
    axes = range(1, len(shape))
    gathered = tensor_type((count, *shape[1:]), element)
    return f"""
      {result}_init = tensor.empty() : {gathered}
      {result} = linalg.generic {{
          indexing_maps = [affine_map<({loops}) -> (d0)>, affine_map<({loops}) -> ({loops})>],
          iterator_types = {json.dumps(["parallel"] * len(shape))}}}
          ins({indices} : tensor<{count}xi64>) outs({result}_init : {gathered}) {{
      ^bb0(%index: i64, %unused: {element}):
        %d0 = arith.index_cast %index : i64 to index
        {" ".join(f"%d{axis} = linalg.index {axis} : index" for axis in axes)}
        %value = tensor.extract {table}[%d0, {", ".join(f"%d{axis}" for axis in axes)}]
            : {tensor_type(shape, element)}
        linalg.yield %value : {element}
      }} -> {gathered}"""


def write_graph(path, layers, element="f32"):
    """Each layer has inputs and a result of its own."""
    names = list(dict.fromkeys(layer.weight for layer in layers))
    arguments, weights, types, body = [], {}, [], ""
    for i, layer in enumerate(layers):
        w, w_type = f"%w{names.index(layer.weight)}", tensor_type(layer.shape, element)
        weights[w] = f'{w}: {w_type} {{qgraph.name = "{layer.weight}"}}'
        *experts, n, k = layer.shape
        rows = len(layer.make_probes("f")[0])
        x_type, y_type = tensor_type((rows, k), element), tensor_type((rows, n), element)
        if not layer.is_embedding:
            arguments.append(f"%x{i}: {x_type}")
        if layer.is_embedding or experts:
            arguments.append(f"%ids{i}: tensor<{rows}xi64>")
        if layer.is_embedding:
            body += gather(f"%y{i}", w, layer.shape, f"%ids{i}", rows, element)
        else:
            if experts:
                body += gather(f"%chosen{i}", w, layer.shape, f"%ids{i}", rows, element)
                w, w_type = f"%chosen{i}", tensor_type((rows, n, k), element)
            body += f"\n      %start{i} = arith.constant dense<0.0> : {y_type}"
            start = f"%start{i}"
            if layer.has_bias:
                b_type = tensor_type((n,), element)
                weights[f"%b{i}"] = f'%b{i}: {b_type} {{qgraph.name = "{layer.name}.bias"}}'
                body += f"""
      %bias{i} = linalg.broadcast ins(%b{i} : {b_type}) outs({start} : {y_type}) dimensions = [0]"""
                start = f"%bias{i}"
            body += f"""
      %y{i} = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
          affine_map<(m, n, k) -> ({"m, " if experts else ""}n, k)>,
          affine_map<(m, n, k) -> (m, n)>]
          ins(%x{i}, {w} : {x_type}, {w_type}) outs({start} : {y_type}) -> {y_type}"""
        body += f' loc("{layer.name}")'
        types.append(w_type if layer.is_embedding else y_type)
    Path(path).write_text(f"""
    func.func @main({", ".join([*arguments, *weights.values()])}) -> ({", ".join(types)}) {{{body}
      return {", ".join(f"%y{i}" for i in range(len(layers)))} : {", ".join(types)}
    }}""")


def make_probes(layers, dtype="f"):
    return [probe for layer in layers for probe in layer.make_probes(dtype)]


def read_weights(model, layers, dtype="f"):
    """The weights that `model` computes with."""
    results = run_ours(model, make_probes(layers, dtype), "--threads=1")
    return [layer.to_weight(result) for layer, result in zip(layers, results, strict=True)]


def bind(graph, folder, output):
    """Keeps the locations, which name the layers."""
    flags = [f"--quant-bind-weights=path={folder}", "--mlir-print-debuginfo"]
    run("quant-opt", graph, *flags, "-o", output)


def write_folder(path, tensors, **config):
    Path(path).mkdir(exist_ok=True)
    safetensors_io.save(Path(path, "model.safetensors"), tensors)
    Path(path, "config.json").write_text(json.dumps(config))


GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 16, "checkpoint_format": "gptq_v2"}


def make_gptq(name, n, k, groups=None):
    """The tensors of a layer, by default in act-order, and its weight."""

    def pack(values):
        fields = values.reshape(-1, 8, values.shape[1]) << 4 * np.arange(8)[:, None]
        return fields.sum(1).astype("i4")

    groups = random.permutation(k) // 16 if groups is None else groups
    codes, zeros = random.integers(0, 16, (k, n)), random.integers(0, 16, (k // 16, n))
    scales = random.uniform(0.01, 0.1, zeros.shape).astype("f2")
    tensors = {
        f"{name}.qweight": pack(codes),
        f"{name}.qzeros": pack(zeros.T).T,
        f"{name}.scales": scales,
        f"{name}.g_idx": groups.astype("i4"),
    }
    return tensors, ((codes - zeros[groups]) * scales[groups].astype("f")).T.astype("f")
