"""The zoo's models, a line each."""

from dataclasses import dataclass

from . import tasks
from .variants import DECODER, FOUR_BITS, LINEAR, STATIC, Variant


@dataclass(frozen=True)
class Entry:
    """A pretrained model, and the settings that it runs under."""

    name: str
    # As quant-export takes it.
    source: str
    task: tasks.Task
    variants: tuple[Variant, ...]
    # As its `--shape`, `--encoder` and, for a model with an encoder, `--kv-cache`.
    shape: tuple[int, ...] = ()
    encoder: bool = False
    cache: int | None = None

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The entry's own shape, else its task's. If neither has one, the exporter chooses."""
        return self.shape or self.task.shape


_ENTRIES = (
    # The compiler's check and repair were developed on these.
    Entry("gpt2", "openai-community/gpt2", tasks.NEXT_TOKEN, (*DECODER, FOUR_BITS)),
    Entry("whisper-tiny", "openai/whisper-tiny", tasks.DECODED_TRANSCRIPT, LINEAR, encoder=True),
    Entry("wav2vec2-base", "facebook/wav2vec2-base-960h", tasks.CTC_TRANSCRIPT, LINEAR),
    Entry("dinov2-small", "facebook/dinov2-small", tasks.IMAGE_EMBEDDING, LINEAR),
    Entry("minilm", "sentence-transformers/all-MiniLM-L6-v2", tasks.TEXT_EMBEDDING, LINEAR),
    Entry("distilbert", "distilbert/distilbert-base-uncased", tasks.TOKEN_CLASSES, LINEAR),
    Entry("resnet18", "timm/resnet18.a1_in1k", tasks.CLASSES, STATIC),
    Entry("smollm2-135m", "HuggingFaceTB/SmolLM2-135M", tasks.NEXT_TOKEN, DECODER),
    # These were held out.
    Entry("efficientnet-b0", "timm/efficientnet_b0.ra_in1k", tasks.CLASSES, STATIC),
    Entry("swin-tiny", "microsoft/swin-tiny-patch4-window7-224", tasks.CLASSES, LINEAR),
    Entry("detr", "facebook/detr-resnet-50", tasks.DETECTIONS, STATIC, (1, 3, 256, 256)),
    Entry("whisper-base", "openai/whisper-base", tasks.DECODED_TRANSCRIPT, LINEAR, encoder=True),
    Entry("roberta", "FacebookAI/roberta-base", tasks.TOKEN_CLASSES, LINEAR),
    Entry("flan-t5-small", "google/flan-t5-small", tasks.TEXT_EMBEDDING, LINEAR, encoder=True),
    Entry("pythia-70m", "EleutherAI/pythia-70m", tasks.NEXT_TOKEN, DECODER),
    Entry("distilgpt2", "distilbert/distilgpt2", tasks.NEXT_TOKEN, DECODER),
    Entry(
        "whisper-tiny-seq2seq", "openai/whisper-tiny", tasks.GENERATED_TRANSCRIPT, LINEAR, cache=32
    ),
    Entry("flan-t5-small-seq2seq", "google/flan-t5-small", tasks.TRANSLATION, LINEAR, cache=48),
)
ENTRIES = {entry.name: entry for entry in _ENTRIES}
