"""Makes small speech models and clips, and as a script checks the samples of audio.test."""

import wave
from pathlib import Path

import numpy as np
import soundfile
import torch
import transformers

RATE = 16000
START_TOKEN = 3
# Each clip's name, rate, channels, bytes a value and seconds. The last is longer than any input.
CLIPS = (
    ("a.wav", 16000, 1, 2, 0.5),
    ("b.WAV", 44100, 2, 3, 0.75),
    ("c.wav", 8000, 1, 1, 0.25),
    ("d.wav", 48000, 6, None, 0.5),
    ("more/e.flac", 22050, 2, None, 1.5),
)


def sound(rate, seconds):
    """Two tones that fade in and out, so that they have a known value at every rate."""
    time = np.arange(round(rate * seconds)) / rate
    tones = np.sin(2 * np.pi * 440 * time) + np.sin(2 * np.pi * 1900 * time)
    return 0.25 * tones * np.sin(np.pi * time / seconds) ** 2


def write_clip(path, rate, channels, width, seconds):
    """The channels differ by a hum that cancels. Above 16 kHz, a tone must not fold down."""
    time = np.arange(round(rate * seconds)) / rate
    fade = np.sin(np.pi * time / seconds) ** 2
    whistle = 0.1 * fade * np.sin(2 * np.pi * 10000 * time) * (rate > RATE)
    hum = np.outer(np.sin(2 * np.pi * 100 * time), np.arange(channels) - (channels - 1) / 2)
    frames = (sound(rate, seconds) + whistle)[:, None] + 0.1 * hum
    if path.suffix == ".flac":
        soundfile.write(path, frames, rate)
    elif width is None:
        soundfile.write(path, frames, rate, "FLOAT", format="WAVEX")
    else:
        levels = np.round(frames * 2 ** (8 * width - 1)).astype("<i4") + 128 * (width == 1)
        with wave.open(str(path), "wb") as file:
            file.setparams((channels, width, rate, 0, "NONE", ""))
            file.writeframes(levels.view(np.uint8).reshape(-1, 4)[:, :width].tobytes())


def save_clips():
    Path("clips/more").mkdir(parents=True)
    for name, *form in CLIPS:
        write_clip(Path("clips", name), *form)
    Path("clips/transcripts.tsv").write_text("a.wav\ttwo tones")
    for folder in ("junk", "silent", "nan", "none"):
        Path(folder).mkdir()
    Path("junk/a.wav").write_text("not a sound")
    soundfile.write("silent/a.wav", np.zeros(0), RATE)
    soundfile.write("nan/a.wav", np.full(800, np.nan), RATE, "FLOAT")


def save_all():
    torch.manual_seed(0)
    save_clips()
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    whisper = transformers.WhisperConfig(
        vocab_size=32,
        num_mel_bins=20,
        d_model=16,
        max_source_positions=50,
        max_target_positions=8,
        init_std=0.5,
        decoder_start_token_id=START_TOKEN,
        **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 0),
        **{f"{half}_{key}": n for half in ("encoder", "decoder") for key, n in sizes.items()},
    )
    transformers.WhisperForConditionalGeneration(whisper).save_pretrained("whisper")
    transformers.WhisperFeatureExtractor(feature_size=20, chunk_length=1).save_pretrained("whisper")
    wav2vec2 = transformers.Wav2Vec2Config(
        vocab_size=8,
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=(8, 8),
        conv_stride=(20, 16),
        conv_kernel=(40, 16),
        num_conv_pos_embeddings=4,
        num_conv_pos_embedding_groups=2,
    )
    model = transformers.Wav2Vec2ForCTC(wav2vec2)
    for folder in ("wav2vec2", "raw", "without-extractor"):
        model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained("wav2vec2")
    transformers.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained("raw")


def check_waveforms():
    """Every file decodes to the tones at 16 kHz, to within the step of 8-bit or 16-bit values."""
    for path, (name, _, _, width, seconds) in zip(
        sorted(Path("ragged").iterdir()), CLIPS, strict=True
    ):
        actual, expected = np.load(path)["input_values"], sound(RATE, seconds)[None]
        assert actual.shape == expected.shape, (name, actual.shape)
        assert np.abs(actual - expected).max() < (1e-2 if width == 1 else 2e-4), name


def check_normalized():
    """A clip has mean 0 and variance 1 once it is cut, and its padding is zero and masked."""
    samples = np.load("padded.npz")
    for values, mask, (*_, seconds) in zip(*samples.values(), CLIPS, strict=True):
        expected = sound(RATE, seconds)[: len(values)]
        expected = (expected - expected.mean()) / expected.std()
        assert np.abs(values[: len(expected)] - expected).max() < 0.1
        assert not values[len(expected) :].any()
        assert (mask == (np.arange(len(mask)) < len(expected))).all()


def check_whisper():
    """The features are the extractor's own, and each token is the likeliest after the last."""
    samples = {name: torch.from_numpy(value[:1]) for name, value in np.load("tokens.npz").items()}
    extractor = transformers.WhisperFeatureExtractor.from_pretrained("whisper")
    clip = np.round(sound(RATE, 0.5) * 2**15) / 2**15
    expected = extractor(clip, sampling_rate=RATE, return_tensors="pt").input_features
    assert torch.allclose(samples["input_features"], expected, atol=1e-4)
    model = transformers.WhisperForConditionalGeneration.from_pretrained("whisper")
    likeliest = model(**samples).logits.argmax(-1)[0].tolist()
    assert samples["decoder_input_ids"].tolist() == [[START_TOKEN, *likeliest[:-1]]]


if __name__ == "__main__":
    check_waveforms()
    check_normalized()
    check_whisper()
