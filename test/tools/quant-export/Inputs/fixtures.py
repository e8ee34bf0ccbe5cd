"""Makes the tests' input files in the working folder."""

import json
import runpy
import shutil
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


def encoder_decoders() -> None:
    speech()
    runpy.run_path(str(Path(__file__).parent / "language" / "encoder_decoders.py"))["save_all"]()
    Path("numbers.txt").write_text("5 6 7\n8 9\n")


def speech() -> None:
    runpy.run_path(str(Path(__file__).with_name("speech.py")))["save_all"]()


def own_inputs() -> None:
    import onnx

    bert()
    folder = Path("inputs")
    folder.mkdir()
    shutil.copytree("bert", folder / "bert")
    (folder / "lines.npz").write_text("one two\n")
    (folder / "sizes.py").write_text("WIDTH = 2\n")
    np.savez(folder / "weights.npz", x=np.ones((1, 2), "f"))
    (folder / "net.py").write_text(
        "import sys, numpy, torch\n"
        "sys.dont_write_bytecode = True\n"
        "def build():\n"
        "    import sizes\n"
        "    x = torch.tensor(numpy.load('inputs/weights.npz')['x'])\n"
        "    return torch.nn.Linear(sizes.WIDTH, 2), (x,)\n"
    )
    Path("link.mlir").symlink_to(folder / "net.py")
    torch.onnx.export(torch.nn.Linear(32, 32), (torch.ones(1, 32),), "net.onnx", dynamo=False)
    how = {"save_as_external_data": True, "location": "net.data"}
    onnx.save(onnx.load("net.onnx"), folder / "net.onnx", **how)
    shutil.copytree(folder, "copy")


def other_graphs() -> None:
    import transformers
    from safetensors.torch import load_file, save_file

    def change(folder: str, drop: str, add: str) -> None:
        tensors = load_file(f"{folder}/model.safetensors")
        tensors = {name: each.clone() for name, each in tensors.items() if name != drop}
        save_file(tensors | {add: torch.ones(2)}, f"{folder}/model.safetensors", {"format": "pt"})

    for folder in ("lacking", "scaled", "adapted"):
        shutil.copytree("bert", folder)
    change("lacking", "pooler.dense.bias", "cls.bias")
    change("scaled", "", "pooler.dense.weight_scale")
    Path("adapted/adapter_config.json").write_text("{}")
    config = transformers.Dinov2Config(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=1, image_size=4, patch_size=2
    )
    transformers.Dinov2Model(config).save_pretrained("unread")
    change("unread", "embeddings.mask_token", "classifier.weight")
    Path("t5").mkdir()
    sizes = {"vocab_size": 8, "d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    kind = {"model_type": "t5", "architectures": ["T5ForConditionalGeneration"]}
    Path("t5/config.json").write_text(json.dumps(sizes | kind | {"tie_word_embeddings": False}))


def large_config() -> None:
    import transformers

    sizes = {"hidden_size": 64, "num_attention_heads": 4, "num_hidden_layers": 2}
    config = transformers.LlamaConfig(vocab_size=2**23, intermediate_size=2**20, **sizes)
    config.architectures = ["LlamaForCausalLM"]
    config.save_pretrained("large")


def guarded_pt2() -> None:
    factories = runpy.run_path(str(Path(__file__).with_name("checked.py")))
    for name, factory, size in (
        ("branches", "branches", torch.export.Dim.DYNAMIC),
        ("parity", "branches_on_parity", torch.export.Dim.DYNAMIC),
        ("derived", "branches_on_parity", 2 * torch.export.Dim("half")),
    ):
        module, x = factories[factory]()
        program = torch.export.export(module, (x,), dynamic_shapes=({0: size},))
        torch.export.save(program, f"{name}.pt2")


def dialects() -> None:
    from onnx import load, shape_inference
    from torch_mlir import fx
    from torch_mlir.extras import onnx_importer

    from qgraph_export.lowering import new_context

    torch.manual_seed(0)
    module, x = _small(), torch.randn(2, 3, 8, 8)
    np.save("in.npy", x)
    np.savez("expected.npz", output0=module(x).detach())
    shapes = ({0: torch.export.Dim.DYNAMIC},)
    Path("torch.mlir").write_text(str(fx.export_and_import(module, x, dynamic_shapes=shapes)))
    axes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(module, (x,), "small.onnx", opset_version=17, dynamo=False, **axes)
    info = onnx_importer.ModelInfo(shape_inference.infer_shapes(load("small.onnx")))
    imported = info.create_module(context=new_context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, imported).import_all()
    with Path("onnx.mlirbc").open("wb") as stream:
        imported.write_bytecode(stream)


def cropping_model() -> None:
    """Like DINOv2, it was trained at a larger size than its processor gives."""
    import transformers

    config = transformers.Dinov2Config(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=1, image_size=16, patch_size=4
    )
    transformers.Dinov2Model(config).save_pretrained("cropping")
    sizes = {"size": {"shortest_edge": 10}, "crop_size": {"height": 8, "width": 8}}
    transformers.BitImageProcessor(**sizes).save_pretrained("cropping")


def bad_tokens() -> None:
    for name, ids in (("long", [[1] * 17]), ("unknown", [[1, 8]])):
        zeros = np.zeros_like(ids)
        np.savez(name, input_ids=ids, attention_mask=zeros + 1, token_type_ids=zeros)
