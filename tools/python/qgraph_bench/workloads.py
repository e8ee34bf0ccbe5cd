"""The models that are measured, and the data that each is measured on."""

import sys
from dataclasses import dataclass, replace
from typing import NamedTuple


class DataSet(NamedTuple):
    """Folders of images or clips, or text files, relative to `QGRAPH_TEST_DATA`."""

    calibration: str
    evaluation: str


IMAGES = DataSet("imagenet-sample/calibration", "imagenet-sample/evaluation")
CLIPS = DataSet("speech/calibration", "speech/evaluation")
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DECODERS = {"135M": LANGUAGE_MODEL, "360M": "HuggingFaceTB/SmolLM2-360M-Instruct"}
TEXT = DataSet("wikitext-2/valid.txt", "wikitext-2/test.txt")


@dataclass(frozen=True)
class Workload:
    """A model and its scheme."""

    name: str
    source: str
    scheme: str = "W8A8"
    data: DataSet = IMAGES
    # Of each input, without the batch axis. If it is empty, the exporter chooses.
    shape: tuple[int, ...] = (3, 224, 224)
    batch: int = 1
    # The most samples that are taken from each part of the data.
    counts: tuple[int, int] = (sys.maxsize, sys.maxsize)
    is_transformer: bool = False
    # How many of the evaluation samples are scored, unless the user says otherwise.
    scored: int = 400
    # The repository and file of a published ONNX export, to use instead of PyTorch's own.
    published_onnx: tuple[str, str] | None = None
    # As quant-export's `--encoder`.
    encoder: bool = False

    @property
    def is_text(self) -> bool:
        """Whether this is a text encoder rather than a model of images or speech."""
        return self.data == TEXT

    @property
    def is_static(self) -> bool:
        """Whether the scheme takes the ranges of activations from calibration."""
        return not self.scheme.endswith("_DYNAMIC")


_WORKLOADS = (
    Workload("resnet18", "timm/resnet18.a1_in1k"),
    Workload("resnet50", "timm/resnet50.a1_in1k"),
    Workload("mobilenet", "timm/mobilenetv2_100.ra_in1k"),
    Workload("vit", "google/vit-base-patch16-224", is_transformer=True, scored=100),
    Workload(
        "minilm",
        "sentence-transformers/all-MiniLM-L6-v2",
        "W8A8_DYNAMIC",
        data=TEXT,
        shape=(128,),
        counts=(200, 200),
        is_transformer=True,
        scored=200,
        # ONNX Runtime fuses attention and embeddings in this export, but not in a fresh one.
        published_onnx=("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    ),
)
MAIN_MODELS = tuple(workload.name for workload in _WORKLOADS)

_FEW = (8, 8)


def _transformer(name: str, source: str, data: DataSet, shape: tuple[int, ...]) -> Workload:
    return Workload(name, source, "W8A8_DYNAMIC", data, shape, counts=_FEW, is_transformer=True)


# These are only timed.
_FURTHER_WORKLOADS = (
    replace(_transformer("whisper", "openai/whisper-tiny", CLIPS, ()), encoder=True),
    _transformer("wav2vec2", "facebook/wav2vec2-base-960h", CLIPS, (64000,)),
    _transformer("dinov2", "facebook/dinov2-small", IMAGES, (3, 224, 224)),
    replace(_WORKLOADS[-1], name="minilm-384", shape=(384,), counts=_FEW),
    _transformer("mpnet", "sentence-transformers/all-mpnet-base-v2", TEXT, (128,)),
    Workload("convnext", "timm/convnext_tiny.fb_in1k", counts=_FEW),
    Workload("densenet", "timm/densenet121.ra_in1k", counts=_FEW),
)
FURTHER_MODELS = tuple(workload.name for workload in _FURTHER_WORKLOADS)
WORKLOADS = {workload.name: workload for workload in (*_WORKLOADS, *_FURTHER_WORKLOADS)}
