"""The common part of models from Transformers, with a key-value cache or without."""

from collections.abc import Callable, Sequence
from typing import Any

from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import PrefixChange, WeightRenaming, apply_renamings

from ..blocks import shrink_config
from ..model import Model
from ..shapes import Input
from ..text import load_tokenizer
from ..torch_model import TorchModel


class PretrainedModel(TorchModel):
    """`module` is the pretrained model, or holds it as `model`. `source` is its name or folder."""

    # Whether the module takes its inputs by their names.
    by_keyword = True

    def __init__(self, module: Any, inputs: Sequence[Input], pretrained: Any, source: str) -> None:
        super().__init__(module, inputs, by_keyword=self.by_keyword)
        self.root = "inner" if module is pretrained else "inner.model"
        self._pretrained = pretrained
        self._source = source
        # Makes the same model without weights, from another configuration.
        self.rebuild: Callable[[Any], Model] | None = None

    def one_block(self) -> Model | None:
        """Also has a small vocabulary and narrow feed-forward layers."""
        return self.rebuild(shrink_config(self._pretrained.config)) if self.rebuild else None

    def tokenizer(self) -> Any:
        """Returns the tokenizer that is saved with the model."""
        return load_tokenizer(self._source)

    def checkpoint_names(self, names: Sequence[str]) -> list[str]:
        """Undoes Transformers' renaming on load. Prefixes and fused weights are left to binding."""
        renamings = [
            each.reverse_transform()
            for each in reversed(get_model_conversion_mapping(self._pretrained, add_legacy=False))
            if isinstance(each, WeightRenaming) and not isinstance(each, PrefixChange)
        ]
        return [apply_renamings(name, renamings) for name in names]
