"""Generates chains of linear layers, as a graph and a checkpoint."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from qgraph_export.model import Array


class Chain:
    """Layers without biases. Each weight is the first with its rows rotated, so all differ.

    Only a lone layer may have a number of `outputs` other than its `width`.
    """

    def __init__(self, width: int, layers: int, rows: int = 1, outputs: int | None = None) -> None:
        random = np.random.default_rng(0)
        self.width, self.layers, self.rows, self.outputs = width, layers, rows, outputs or width
        self.input = random.standard_normal((rows, width), np.float32)
        self.first_weight = random.standard_normal((self.outputs, width), np.float32) / width**0.5

    def weights(self) -> Iterator[Array]:
        """Yields each layer's weight, with a row for each output."""
        return (np.roll(self.first_weight, layer, axis=0) for layer in range(self.layers))

    def expected(self) -> Array:
        """Returns the result in float."""
        result = self.input
        for layer in range(self.layers):
            result = np.roll(result @ self.first_weight.T, layer, axis=1)
        return result

    def write(self, folder: Path) -> "ChainFiles":
        """Writes the model and its input to a new folder."""
        folder.mkdir()
        files = ChainFiles(folder)
        files.graph.write_text(self._graph())
        self._write_checkpoint(files.checkpoint)
        np.savez(files.input, x=self.input)
        return files

    def _graph(self) -> str:
        m, k, n = self.rows, self.width, self.outputs
        source, result, weight, factor = (
            f"tensor<{rows}x{columns}xf32>" for rows, columns in ((m, k), (m, n), (n, k), (k, n))
        )
        arguments = [f'%x0: {source} {{qgraph.name = "x"}}']
        body = [
            f"%zero = arith.constant dense<0.0> : {result}",
            f"%empty = tensor.empty() : {factor}",
        ]
        for i in range(self.layers):
            arguments.append(f'%w{i}: {weight} {{qgraph.name = "layers.{i}.weight"}}')
            body += [
                f"%t{i} = linalg.transpose ins(%w{i} : {weight}) outs(%empty : {factor}) "
                "permutation = [1, 0]",
                f"%x{i + 1} = linalg.matmul ins(%x{i}, %t{i} : {source}, {factor}) "
                f"outs(%zero : {result}) -> {result}",
            ]
        head = f"func.func @main({', '.join(arguments)}) -> {result} {{"
        return "\n".join([head, *body, f"return %x{self.layers} : {result}", "}"])

    def _write_checkpoint(self, path: Path) -> None:
        """Holds one weight at a time, where the safetensors package would need them all."""
        size = self.first_weight.nbytes
        tensors = {
            f"layers.{i}.weight": {
                "dtype": "F32",
                "shape": self.first_weight.shape,
                "data_offsets": (i * size, (i + 1) * size),
            }
            for i in range(self.layers)
        }
        header = json.dumps(tensors).encode()
        header += b" " * (-len(header) % 8)
        with path.open("wb") as file:
            file.write(len(header).to_bytes(8, "little") + header)
            file.writelines(self.weights())


class ChainFiles:
    """The graph of a chain, whose weights are arguments, its f32 checkpoint, and its input."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.graph, self.checkpoint = folder / "graph.mlir", folder / "weights.safetensors"
        self.input = folder / "input.npz"
