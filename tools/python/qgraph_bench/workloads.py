"""The models that are measured, and the data that each is measured on."""

from dataclasses import dataclass

CALIBRATION_IMAGES = "imagenet-sample/calibration"
EVALUATION_IMAGES = "imagenet-sample/evaluation"
CALIBRATION_TEXT = "wikitext-2/valid.txt"
EVALUATION_TEXT = "wikitext-2/test.txt"


@dataclass(frozen=True)
class Workload:
    """A model and its scheme. Data paths are relative to `QGRAPH_TEST_DATA`."""

    name: str
    source: str
    scheme: str
    # A folder of images, or a text file.
    evaluation: str
    # A folder of images; a dynamic scheme has none.
    calibration: str | None = None
    # The repository and file of a published ONNX export, to use instead of PyTorch's own.
    published_onnx: tuple[str, str] | None = None

    @property
    def is_text(self) -> bool:
        """Whether this is a text encoder rather than an image classifier."""
        return self.evaluation.endswith(".txt")


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload(
            "resnet18",
            "timm/resnet18.a1_in1k",
            "W8A8",
            evaluation=EVALUATION_IMAGES,
            calibration=CALIBRATION_IMAGES,
        ),
        Workload(
            "minilm",
            "sentence-transformers/all-MiniLM-L6-v2",
            "W8A8_DYNAMIC",
            evaluation=EVALUATION_TEXT,
            # ONNX Runtime fuses attention and embeddings in this export, but not in a fresh one.
            published_onnx=("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
        ),
    )
}
