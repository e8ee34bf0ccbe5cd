"""A model in torch-mlir's dialects or in StableHLO."""

import re
from pathlib import Path
from typing import Any

from torch_mlir import ir

from ..errors import UserError, explained
from ..lowering import all_operations, lower_safely, lower_stablehlo, lower_to_linalg, new_context
from ..model import Model, Tensors, result_names
from ..shapes import Input, InputOptions
from ..signature import Signature, public_functions
from .mlir_unsupported import list_unsupported_ops
from .mlir_values import describe_type, given_names

# Along a dynamic axis, unless --shape gives one.
_EXAMPLE_SIZE = 16


def load_mlir(path: Path, options: InputOptions) -> Model:
    """Reads text or bytecode. A model in `torch.onnx` becomes the ONNX graph that it spells."""
    with explained(f"read '{path}'"):
        data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    module = _parse(data, path)
    functions = public_functions(module)
    if len(functions) != 1 or not functions[0].regions[0].blocks:
        raise UserError(f"'{path}' must have one public function, but has {len(functions)}")
    operations = all_operations(module)
    names = [op.attributes["name"].value for op in operations if op.name == "torch.operator"]
    has_opset = "torch.onnx_meta.opset_version" in functions[0].attributes
    if has_opset or any(name.startswith("onnx.") for name in names):
        from .mlir_to_onnx import to_onnx
        from .onnx_file import OnnxModel

        with explained(f"read the ONNX operators of '{path}'"):
            return OnnxModel(to_onnx(module), path.parent, options)
    dialects = {op.name.partition(".")[0] for op in operations}
    if "stablehlo" in dialects:
        return MlirModel(module, path, options)
    if "torch" not in dialects:
        raise UserError(f"'{path}' is in no front end's dialect, so quant-opt takes it as it is")
    return TorchDialectModel(module, path, options)


def _parse(data: bytes, path: Path) -> Any:
    def parse(empty: Any) -> Any:
        try:
            return ir.Module.parse(data, empty.context)
        except ir.MLIRError as error:
            first = error.error_diagnostics[0]
            place = "".join(re.findall(r":\d+:\d+", str(first.location))[:1])
            raise UserError(f"{path}{place}: {first.message.splitlines()[0][:300]}") from error

    # Damaged bytecode can crash the reader.
    return lower_safely(ir.Module.parse("", new_context()), parse)


class MlirModel(Model):
    """A function in StableHLO, which nothing here can run but QGraph."""

    _lower = staticmethod(lower_stablehlo)

    def __init__(self, module: Any, path: Path, options: InputOptions) -> None:
        self._module = module
        self._function = public_functions(module)[0]
        kind = self._function.attributes["function_type"].value
        names = given_names(self._function, "arg_attrs", len(kind.inputs))
        declared = [
            describe_type(name or f"input{index}", each, _EXAMPLE_SIZE)
            for index, (name, each) in enumerate(zip(names, kind.inputs, strict=True))
        ]
        super().__init__(options.choose_sizes(declared, f"'{path}' takes"))
        self._results = given_names(self._function, "res_attrs", len(kind.results))
        outputs = [
            describe_type(name, each, 1)
            for name, each in zip(result_names(self._results), kind.results, strict=True)
        ]
        self._signature = Signature(
            [each.name for each in declared], self._results, _unsigned(declared), _unsigned(outputs)
        )

    def run(self, tensors: Tensors) -> Tensors:
        """Fails."""
        raise UserError(f"cannot run the source: {self.why_unchecked()}")

    def why_unchecked(self) -> str | None:
        """Gives the reason."""
        return "the exporter has no interpreter for StableHLO"

    def to_mlir(self, *, weights_as_arguments: bool = False) -> Any:
        """Lowers the function as it is."""
        if weights_as_arguments:
            raise UserError("--weights-as-arguments needs a PyTorch model, not an MLIR file")
        module = lower_safely(self._module, self._lower)
        self._signature.apply(module)
        return module


class TorchDialectModel(MlirModel):
    """A function in the `torch` dialect, whose ops are PyTorch's operators."""

    framework = "PyTorch"
    _lower = staticmethod(lower_to_linalg)

    def run(self, tensors: Tensors) -> Tensors:
        """Calls each op's operator."""
        from ..torch_model import to_numpy, to_torch
        from .mlir_interpreter import interpret

        arguments = [to_torch(tensors[each.name]) for each in self.inputs]
        with explained(f"run the model on {', '.join(map(str, self.inputs))}"):
            results = interpret(self._module, self._function, arguments)
        return dict(zip(result_names(self._results), map(to_numpy, results), strict=True))

    def disturbed(self, tensors: Tensors, generator: Any) -> Tensors:
        """Adds noise within the model."""
        from ..torch_reference import WithRoundingNoise

        with WithRoundingNoise(self.precision(), int(generator.integers(2**31))):
            return self.run(tensors)

    def precision(self) -> float:
        """Follows from the narrowest type in the function."""
        from .mlir_interpreter import find_precision

        return find_precision(self._module)

    def random_results(self) -> dict[str, str]:
        """Takes a random operator to reach every result."""
        from .mlir_interpreter import find_random_operator

        operator = find_random_operator(self._module)
        return dict.fromkeys(result_names(self._results), operator) if operator else {}

    def why_unchecked(self) -> str | None:
        """The file has no example, so the one that was made up may not do."""
        try:
            self.run(self.example())
        except UserError as error:
            return f"no example suits the model: {error}"
        return None

    def to_mlir(self, *, weights_as_arguments: bool = False) -> Any:
        """A failure lists every operator that does not lower."""
        try:
            return super().to_mlir(weights_as_arguments=weights_as_arguments)
        except UserError as error:
            if not weights_as_arguments and (names := list_unsupported_ops(self._function)):
                listed = "; ".join(names)
                raise UserError(f"the model has unsupported operators: {listed}") from error
            raise


def _unsigned(tensors: list[Input]) -> list[int]:
    return [index for index, each in enumerate(tensors) if each.dtype.startswith("uint")]
