"""Greedy generation with a compiled encoder and decoder. See docs/guide/language-models.md."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from generate import Function, LanguageModel, describe


class EncoderDecoder:
    """What `quant-compile --name=lm` wrote to a folder, and the model's generation config."""

    def __init__(self, folder: Path, source: str, threads: int = 0) -> None:
        self.decoder = LanguageModel(folder, "lm_decoder", threads)
        self.encoder = Function(self.decoder.library, "lm_encoder", threads)
        self.config = transformers.GenerationConfig.from_pretrained(source)

    def encode(self, inputs: Mapping[str, Any]) -> None:
        """Starts a sequence. The decoder borrows the encoder's results."""
        self.arrays = {name: np.ascontiguousarray(inputs[name]) for name in self.encoder.types}
        given = {name: describe(array) for name, array in self.arrays.items()}
        self.encoder.run(given)
        self.decoder.tensors |= {name: self.encoder.result(name) for name in self.encoder.outputs}
        if "attention_mask" in given:
            self.decoder.tensors["encoder_attention_mask"] = given["attention_mask"]
        self.decoder.length = 0

    def prompt(self) -> list[int]:
        """Returns the tokens that the decoder starts with. It picks the language itself."""
        config = self.config
        start = config.decoder_start_token_id
        tokens = [config.bos_token_id if start is None else start, config.forced_bos_token_id]
        if languages := getattr(config, "lang_to_id", None):
            logits = self.decoder.feed(tokens[:1])[-1]
            self.decoder.length = 0
            tokens += [max(languages.values(), key=logits.item), config.task_to_id["transcribe"]]
        tokens.append(getattr(config, "no_timestamps_token_id", None))
        return [each for each in tokens if each is not None]

    def generate(self, inputs: Mapping[str, Any]) -> Iterator[int]:
        """Yields the likeliest token that is not suppressed, until the end or a full cache."""
        self.encode(inputs)
        tokens = self.prompt()
        banned = [word[0] for word in self.config.bad_words_ids or [] if len(word) == 1]
        always = (self.config.suppress_tokens or []) + banned
        suppressed = always + (self.config.begin_suppress_tokens or [])
        while self.decoder.length + len(tokens) <= self.decoder.capacity:
            logits = self.decoder.feed(tokens)[-1].copy()
            logits[suppressed] = -np.inf
            tokens, suppressed = [int(logits.argmax())], always
            if tokens[0] in np.ravel(self.config.eos_token_id):
                return
            yield tokens[0]


def preprocess(name: str, source: str, argument: str) -> Any:
    """Makes the encoder's inputs, of which `name` is the first, from a text or a file."""
    if name == "input_ids":
        return transformers.AutoTokenizer.from_pretrained(source)(argument, return_tensors="np")
    if name == "pixel_values":
        image = transformers.image_utils.load_image(argument)
        return transformers.AutoImageProcessor.from_pretrained(source)(image, return_tensors="np")
    import soundfile
    import soxr

    extractor = transformers.AutoFeatureExtractor.from_pretrained(source)
    frames, rate = soundfile.read(argument, dtype="float32", always_2d=True)
    clip = soxr.resample(frames.mean(axis=1), rate, extractor.sampling_rate)
    if len(clip) > getattr(extractor, "n_samples", len(clip)):
        raise SystemExit(
            f"'{argument}' is longer than the model's {extractor.chunk_length} seconds"
        )
    return extractor(clip, sampling_rate=extractor.sampling_rate, return_tensors="np")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="from quant-compile --name=lm")
    parser.add_argument("source", help="the model's Hugging Face name or folder")
    parser.add_argument("inputs", nargs="+", help="texts, sound files or images")
    options = parser.parse_args()
    model = EncoderDecoder(options.folder, options.source)
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.source)
    for argument in options.inputs:
        inputs = preprocess(next(iter(model.encoder.types)), options.source, argument)
        print(tokenizer.decode(list(model.generate(inputs)), skip_special_tokens=True).strip())


if __name__ == "__main__":
    main()
