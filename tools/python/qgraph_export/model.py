"""What every front end provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import UserError
from .shapes import Input

Array: TypeAlias = NDArray[Any]
Tensors = dict[str, Array]
# Maps a PIL image to one input without its batch axis.
ImageTransform = Callable[[Any], Array]

# What reordering a long sum in f32 can change.
FLOAT_PRECISION = 1e-5
# What a bias in int32, or another way of requantizing, can change.
QUANTIZED_PRECISION = 1e-3


@dataclass(frozen=True)
class ModelOptions:
    """How to load a model."""

    # If not, a front end may leave the weights out.
    needs_weights: bool = True
    cache_capacity: int | None = None
    all_logits: bool = False
    # Of an encoder-decoder model.
    encoder_only: bool = False
    makes_samples: bool = False


class Model(ABC):
    """A loaded model whose inputs are decided."""

    # Whether a decoder was left out.
    is_encoder_only = False
    # What `run` runs the model in, for messages.
    framework = "its source"

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs = list(inputs)
        # The files that it was made from, beyond those that the command line names.
        self.sources: list[Path] = []

    @abstractmethod
    def to_mlir(self, *, weights_as_arguments: bool = False) -> Any:
        """Returns an MLIR module in linalg on tensors, with named arguments and layers."""

    @abstractmethod
    def run(self, tensors: Tensors) -> Tensors:
        """Runs the model in its own framework. Results have the names that quant-run gives."""

    def example(self) -> Tensors:
        """Returns one valid input, the same on every call."""
        return random_tensors(self.inputs)

    def functions(self) -> dict[str, "Model"]:
        """Returns the public functions of `to_mlir` by name, each as a model of its own."""
        return {"main": self}

    # The hooks of the export's check. Only `run` is required.

    def reference(self, tensors: Tensors) -> Tensors:
        """Returns what the export must give, in order. A `UserError` refuses the inputs."""
        return self.run(tensors)

    def why_unchecked(self) -> str | None:
        """Says why there is no reference, if there is none."""
        return None

    def precision(self) -> float:
        """Returns the relative error that one op may have, which is large in a quantized model."""
        return FLOAT_PRECISION

    def disturbed(self, tensors: Tensors, generator: np.random.Generator) -> Tensors:
        """Returns the reference under noise of that size, to show what rounding can move."""
        return self.reference(
            {name: with_noise(each, self.precision(), generator) for name, each in tensors.items()}
        )

    def random_results(self) -> dict[str, str]:
        """Returns the results that depend on a random operator, each with that operator's name."""
        return {}

    def further_examples(self) -> dict[str, Tensors]:
        """Returns inputs, by their descriptions, that no scaled or resized example is like."""
        return {}

    def conditions(self) -> list[str]:
        """Returns what the last `to_mlir` has found that the sizes must meet, for the user."""
        return []

    def covers(self, tensors: Tensors) -> bool:
        """Whether these sizes meet what the last `to_mlir` has asserted."""
        return True

    def layers(self) -> "Model | None":
        """Returns a model with the same inputs whose results are this one's layers, in order."""
        return None

    def describe_result(self, name: str) -> str:
        """Says which layer a result of `layers()` is."""
        return f"'{name}'"

    # The hooks of the check where the weights are arguments.

    def count_weights(self) -> int:
        """Returns the number of their elements."""
        raise NotImplementedError

    def write_weights(self, path: Path) -> bool:
        """Writes the arguments as safetensors. Returns whether it had to seed their values."""
        raise NotImplementedError

    def one_block(self) -> "Model | None":
        """Returns a smaller model with the same operators, if there is one."""
        return None

    # The hooks of samples.

    def initial_state(self) -> Tensors:
        """Returns zeros for the inputs that results overwrite, which samples leave out."""
        return {}

    def samples_by_function(self, samples: Iterable[Tensors]) -> Iterable[tuple[str, Tensors]]:
        """Makes samples for each of several functions from those of the model's inputs."""
        raise NotImplementedError

    def image_transform(self) -> ImageTransform | None:
        """Returns the model's own image preprocessing, where it comes with one."""
        return None

    def tokenizer(self) -> Any:
        """Returns the model's own Hugging Face tokenizer."""
        raise UserError("this model has no tokenizer: name one with --tokenizer")

    def audio_samples(self, paths: Sequence[Path], *, ragged: bool = False) -> Iterable[Tensors]:
        """Returns a sample for each sound file. With `ragged`, a dynamic length is not padded."""
        raise UserError("--audio needs the name or folder of a Transformers speech model")


def is_float(dtype: str) -> bool:
    """Whether this is one of NumPy's float types, or bfloat16."""
    return dtype.startswith(("float", "bfloat"))


def storable(tensor: Array) -> Array:
    """Widens bfloat16, which a NumPy file cannot hold, to float32."""
    return tensor.astype(np.float32) if tensor.dtype.name == "bfloat16" else tensor


def random_tensors(inputs: Iterable[Input]) -> Tensors:
    """Returns normal floats, or zeros and ones, which are valid as indices and as masks."""
    generator = np.random.default_rng(0)
    tensors = {}
    for each in inputs:
        if is_float(each.dtype):
            tensors[each.name] = np.asarray(generator.standard_normal(each.sizes), each.dtype)
        else:
            tensors[each.name] = np.asarray(generator.integers(0, 2, each.sizes), each.dtype)
    return tensors


def with_noise(tensor: Array, precision: float, generator: np.random.Generator) -> Array:
    """Moves each float by about `precision` times itself."""
    if not is_float(tensor.dtype.name):
        return tensor
    return np.asarray(tensor * generator.normal(1, precision, tensor.shape), tensor.dtype)


def result_names(names: Sequence[str | None]) -> list[str]:
    """Fills in `output0`, `output1`, ... for the results that have no name."""
    return [name or f"output{index}" for index, name in enumerate(names)]
