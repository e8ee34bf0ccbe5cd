"""Makes the tests' input files in the working folder."""

import runpy
from pathlib import Path

import numpy as np
import torch
from PIL import Image


def _small():
    return runpy.run_path(str(Path(__file__).with_name("models.py")))["Small"]().eval()


def pt2():
    shapes = {"image": {0: torch.export.Dim.DYNAMIC}}
    program = torch.export.export(_small(), (torch.randn(2, 3, 8, 8),), dynamic_shapes=shapes)
    torch.export.save(program, "small.pt2")


def onnx():
    torch.onnx.export(
        _small(),
        (torch.randn(1, 3, 8, 8),),
        "SMALL.ONNX",
        input_names=["pixels"],
        output_names=["scores"],
        dynamic_axes={"pixels": {0: "batch"}, "scores": {0: "batch"}},
        opset_version=11,
        dynamo=False,
    )


def onnx_operators() -> None:
    factories = runpy.run_path(str(Path(__file__).with_name("operators.py")))["FACTORIES"]
    for name in ("bilinear_2", "nearest_1p5", "pixel_shuffle"):
        torch.manual_seed(0)
        torch.onnx.export(*factories[name](), f"{name}.onnx", opset_version=17, dynamo=False)


def bert():
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "one", "two", "three"]
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=16,
        initializer_range=0.5,
    )
    model = transformers.BertModel(config)
    model.save_pretrained("bert")
    model.save_pretrained("bert-without-tokenizer")
    vocabulary = {word: index for index, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained("bert")


def texts():
    Path("windows.txt").write_bytes(b"\xef\xbb\xbfone two\r\n\r\n  \r\nthree two one two one")
    Path("utf16.txt").write_text("three\n", encoding="utf-16")
    Path("latin1.txt").write_bytes(b"one\ncaf\xe9\n")
    Path("blank.txt").write_text("\n \n")


def timm():
    import timm

    model = timm.create_model("test_resnet", num_classes=3)
    model.pretrained_cfg.update(input_size=(3, 32, 32), mean=(0.5,) * 3, std=(0.25,) * 3)
    timm.models.save_for_hf(model, "resnet", safe_serialization=True)


def images():
    Path("images/more").mkdir(parents=True)
    Image.new("RGB", (50, 40), (255, 0, 0)).save("images/a.PNG")
    Image.new("L", (9, 70), 255).save("images/b.JPG")
    Image.new("RGBA", (32, 32), (0, 0, 255, 255)).save("images/c.png")
    Image.fromarray(np.full((8, 8), 2**15, np.uint16)).save("images/more/d.png")
    Path("images/._a.PNG").write_text("a resource fork")
    Path("images/labels.csv").write_text("a,1")


def damaged():
    Path("empty").mkdir()
    Path("cut").mkdir()
    Image.effect_noise((64, 64), 50).save("cut/a.png")
    Path("cut/b.png").write_bytes(Path("cut/a.png").read_bytes()[:200])
    for name in ("junk.onnx", "junk.pt2", "weights.pth"):
        Path(name).write_text("not a model")
    Path("old.mlir").write_text("old")
    Path("old.npz").write_text("old")


def decoders() -> None:
    runpy.run_path(str(Path(__file__).parent / "language" / "decoders.py"))["save_all"]()
    Path("numbers.txt").write_text("5 6 7\n8 9\n")


def speech() -> None:
    runpy.run_path(str(Path(__file__).with_name("speech.py")))["save_all"]()
