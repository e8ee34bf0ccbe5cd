"""Walks a graph, its subgraphs and its functions, and collects all that cannot be converted."""

import copy
from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..errors import UserError, debugging, explained, list_few, summarize
from ..linalg.code import code
from ..linalg.sizes import RefusedError
from ..linalg.tensors import Tensor
from ..model import Array
from . import operators  # noqa: F401  (fills the table)
from .registry import OPERATORS, Node, Operator
from .structure import (
    domain_of,
    needed_in_order,
    node_name,
    operator_name,
    opset_versions,
    stored_tensors,
)

# Stands for the outputs of a node that was refused, whose readers are only looked over.
MISSING = object()


class _ReportedError(Exception):
    """A part of this node has been refused already."""


@dataclass
class Refusals:
    """The nodes that cannot be converted, by their operator and the reason."""

    nodes: dict[str, set[str]] = field(default_factory=dict)

    def add(self, subject: str, reason: str, name: str) -> None:
        """Records one."""
        self.nodes.setdefault(f"{subject} {reason}", set()).add(name)

    def check(self) -> None:
        """Fails with the whole list, if there is one."""
        lines = [f"{what} ({list_few(names)})" for what, names in self.nodes.items()]
        if lines:
            raise UserError("cannot export the model:" + "".join(f"\n  {line}" for line in lines))


@dataclass(frozen=True)
class Scope:
    """The values and definitions that nodes can see."""

    opsets: Mapping[str, int]
    functions: Mapping[tuple[str, str, str], Any]
    # Where the files of weights are.
    folder: Path
    refusals: Refusals
    values: ChainMap[str, Any] = field(default_factory=ChainMap)
    # Those of the node that called this function.
    attributes: Mapping[str, Any] = field(default_factory=dict)
    # The operator and the name of a node that ONNX defines by the nodes of this scope.
    owner: tuple[str, str] | None = None
    prefix: str = ""

    @staticmethod
    def of(model: Any, folder: Path) -> "Scope":
        """Returns the outermost scope."""
        functions = {(each.domain, each.name, each.overload): each for each in model.functions}
        return Scope(opset_versions(model), functions, folder, Refusals())

    def run_graph(self, graph: Any, *inputs: Any) -> list[Any]:
        """Converts a graph that may read this scope's values, and returns its outputs."""
        inner = replace(self, values=self.values.new_child())
        weights = stored_tensors(graph)
        inner.values.update(weights)
        names = [each.name for each in graph.input]
        if len(names) != len(inputs):
            names = [name for name in names if name not in weights]
        inner.values.update(zip(names, inputs, strict=True))
        return inner._run(graph.node, [each.name for each in graph.output])

    def _run(self, nodes: Sequence[Any], outputs: Sequence[str]) -> list[Any]:
        layer = code().layer
        for node in needed_in_order(nodes, outputs):
            self.values.update(zip(node.output, self._try_node(node), strict=False))
        code().layer = layer
        results = [self._read(name) for name in outputs]
        if any(result is MISSING for result in results):
            raise _ReportedError
        return results

    def _read(self, name: str) -> Any:
        if not name:
            return None
        holder = next((each for each in self.values.maps if name in each), None)
        if holder is None:
            raise RefusedError(f"reads '{name}', which nothing defines")
        if isinstance(holder[name], onnx.TensorProto | onnx.SparseTensorProto):
            holder[name] = _read_tensor(holder[name], self.folder)
        return holder[name]

    def _try_node(self, node: Any) -> list[Any]:
        own = (operator_name(node), self.prefix + node_name(node))
        subject, code().layer = label = self.owner or own
        try:
            results = self._run_node(node, label)
            for index, name in enumerate(node.output):
                if name and index >= len(results):
                    raise RefusedError(f"has its output {index} in use")
            return results
        except _ReportedError:
            pass
        except UserError:
            raise
        except Exception as error:
            reason = str(error)
            if not isinstance(error, RefusedError):
                if debugging():
                    raise
                reason = f"is malformed: {summarize(error)}"
            if self.owner:
                reason = f"is defined by way of {own[0]}, which {reason}"
            self.refusals.add(subject, reason, label[1])
        return [MISSING] * len(node.output)

    def _run_node(self, node: Any, label: tuple[str, str]) -> list[Any]:
        attributes = self._resolve(node)
        inputs = [self._read(name) for name in node.input]
        function = self.functions.get((node.domain, node.op_type, node.overload))
        if function is not None:
            inner = replace(self, prefix=f"{label[1]}/")
            return inner._call(function, inputs, attributes)
        version = self.opsets.get(domain_of(node), 1)
        schema = _find_schema(node, version)
        known = OPERATORS.get(operator_name(node))
        if known is not None:
            keywords = self._keywords(known, attributes, schema)
            if "node" in known.signature.parameters:
                keywords["node"] = Node(label[1], version, [bool(name) for name in node.output])
            while inputs and inputs[-1] is None:
                inputs.pop()
            keywords = known.bind(inputs, keywords)
        elif not (schema and (schema.has_function or schema.has_context_dependent_function)):
            raise RefusedError("is not supported")
        if any(each is MISSING for each in inputs):
            self._look_over(attributes)
            raise _ReportedError
        if known is not None:
            return known.call(inputs, keywords)
        function = _definition(schema, node, attributes, inputs, version)
        return replace(self, owner=label)._call(function, inputs, _defaults(schema) | attributes)

    def _look_over(self, attributes: Mapping[str, Any]) -> None:
        """Finds the unsupported operators in subgraphs that cannot be converted anyway."""
        for graph in (each.g for each in attributes.values() if each.HasField("g")):
            with suppress(_ReportedError):
                self.run_graph(graph, *[MISSING] * len(graph.input))

    def _call(self, function: Any, inputs: Sequence[Any], attributes: dict[str, Any]) -> list[Any]:
        values = dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False))
        inner = replace(
            self,
            opsets={**self.opsets, **opset_versions(function)},
            values=ChainMap(values),
            attributes={each.name: each for each in function.attribute_proto} | attributes,
        )
        defined = {*function.input, *(name for node in function.node for name in node.output)}
        return inner._run(function.node, [x if x in defined else "" for x in function.output])

    def _resolve(self, node: Any) -> dict[str, Any]:
        found = {
            each.name: self.attributes.get(each.ref_attr_name) if each.ref_attr_name else each
            for each in node.attribute
        }
        return {name: each for name, each in found.items() if each is not None}

    def _keywords(self, known: Operator, given: dict[str, Any], schema: Any) -> dict[str, Any]:
        """An attribute that the converter does not take may only have its default."""
        defaults = {name: self._value(each) for name, each in _defaults(schema).items()}
        defaults |= known.assumes
        keywords = {}
        for name, value in (defaults | {k: self._value(v) for k, v in given.items()}).items():
            if parameter := known.parameter(name):
                keywords[parameter] = value
            elif name not in known.ignores and (name not in defaults or value != defaults[name]):
                raise RefusedError(f"has the attribute '{name}'")
        return keywords

    def _value(self, attribute: Any) -> Any:
        if not attribute.type:
            raise RefusedError(f"has the attribute '{attribute.name}' without a type")
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.GraphProto):
            return lambda *inputs: self.run_graph(value, *inputs)
        if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
            return _read_tensor(value, self.folder)
        if attribute.type == onnx.AttributeProto.STRINGS:
            return [each.decode() for each in value]
        return value.decode() if isinstance(value, bytes) else value


def convert(model: Any, scope: Scope, inputs: Sequence[Any]) -> list[Any]:
    """Returns the outputs of a model, or fails with a list of all that stands in the way."""
    outputs = []
    try:
        with np.errstate(all="ignore"), suppress(_ReportedError):
            outputs = scope.run_graph(model.graph, *inputs)
    except RefusedError as error:
        scope.refusals.add("the graph", str(error), model.graph.name)
    for declared, output in zip(model.graph.output, outputs, strict=False):
        if not isinstance(output, Tensor):
            scope.refusals.add("an output", "is not a tensor", declared.name)
    scope.refusals.check()
    return outputs


def _defaults(schema: Any) -> dict[str, Any]:
    attributes = schema.attributes if schema else {}
    return {name: x.default_value for name, x in attributes.items() if x.default_value.type}


def _find_schema(node: Any, version: int) -> Any:
    if not onnx.defs.has(node.op_type, version, domain_of(node)):
        return None
    return onnx.defs.get_schema(node.op_type, version, domain_of(node))


def _definition(
    schema: Any, node: Any, attributes: Mapping[str, Any], inputs: Sequence[Any], version: int
) -> Any:
    """Returns the function by which ONNX defines an operator for these inputs."""

    def newest(versions: Sequence[int]) -> int:
        return max((each for each in versions if each <= version), default=min(versions))

    if schema.has_function:
        chosen = newest(schema.function_opset_versions)
        return onnx.FunctionProto.FromString(schema.get_function_with_opset_version(chosen))
    resolved = onnx.helper.make_node(node.op_type, node.input, node.output, domain=node.domain)
    for name, attribute in attributes.items():
        resolved.attribute.append(attribute)
        resolved.attribute[-1].name = name
    text = schema.get_context_dependent_function_with_opset_version(
        newest(schema.context_dependent_function_opset_versions),
        resolved.SerializeToString(),
        [_type_proto(each).SerializeToString() for each in inputs],
    )
    if not text:
        raise RefusedError("has inputs or attributes for which ONNX does not define it")
    return onnx.FunctionProto.FromString(text)


def _type_proto(x: Tensor | None) -> Any:
    if x is None:
        return onnx.TypeProto()
    shape = [size if isinstance(size, int) else None for size in x.shape]
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(x.dtype), shape)


def _read_array(stored: Any, folder: Path) -> Array:
    """Returns a tensor's elements. Those in a file of their own stay out of the model."""
    if not stored.external_data:
        return onnx.numpy_helper.to_array(stored)
    file = folder / onnx.external_data_helper.ExternalDataInfo(stored).location
    with explained(f"read the weight '{stored.name}' from '{file}'"):
        return onnx.numpy_helper.to_array(copy.copy(stored), str(folder))


def _read_tensor(stored: Any, folder: Path) -> Tensor:
    if isinstance(stored, onnx.TensorProto):
        array = _read_array(stored, folder)
        return Tensor.of(array, array.dtype)
    values, indices = _read_array(stored.values, folder), _read_array(stored.indices, folder)
    dense = np.zeros(stored.dims, values.dtype)
    places = indices if indices.ndim == 1 else np.ravel_multi_index(indices.T, dense.shape)
    dense.flat[places] = values
    return Tensor.of(dense)
