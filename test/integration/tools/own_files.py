"""Points each output of each tool at an input, and checks that no file changes."""

import os
import shlex
import shutil
from pathlib import Path

import numpy as np

from support.seeded import normal
from support.tools import refuse, run, write_recipe
from support.weights import Layer, bind, write_folder, write_graph

SAMPLES, MODEL = "would overwrite the samples", "would overwrite the model"


def read_all_files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def passes(command):
    run(*shlex.split(command))


def refused(command, message, **how):
    before = read_all_files()
    messages = refuse(*shlex.split(command), **how)
    assert message in messages, (command, messages)
    assert read_all_files() == before, command


def write_inputs() -> None:
    """A model, its checkpoint, samples, a recipe and statistics, and links to some of them."""
    write_graph("graph.mlir", [Layer("fc", (8, 32))])
    write_folder("source", {"fc.weight": normal(8, 32)})
    Path("source/README.md").write_text("ours")
    bind("graph.mlir", "source", "m.mlir")
    Path("samples").mkdir()
    for name in ["x.npz", "samples/sample0007.npz", "samples/it's, {odd}.npz"]:
        np.savez(name, normal(32, 32))
    write_recipe("r.yaml", "")
    Path("soft.npz").symlink_to("x.npz")
    Path("door").symlink_to("samples")
    Path("model.json").symlink_to("m.mlir")
    os.link("x.npz", "hard.npz")
    calibrate = "--quant-calibrate='calibration=x.npz save-statistics=s.json'"
    passes(f"quant-opt m.mlir --quant-annotate {calibrate} -o /dev/null")


def check_quant_opt() -> None:
    for path in ["x.npz", "./soft.npz", "hard.npz", "samples/../x.npz"]:
        refused(f"quant-run m.mlir --input=x.npz --output={path}", SAMPLES)
        refused(f"quant-opt m.mlir --quantize='scheme=W8A16 calibration=x.npz' -o {path}", SAMPLES)
    for name in ["calibrate", "smooth", "awq", "gptq", "correct-bias"]:
        refused(
            f"quant-opt m.mlir --quant-{name}=calibration=samples -o door/sample0007.npz", SAMPLES
        )
    for name in ["quantize", "quant-annotate", "quant-smooth"]:
        refused(
            f"quant-opt m.mlir --{name}=recipe=r.yaml -o r.yaml", "-o would overwrite the recipe"
        )
    for option in ["save-recipe", "save-statistics"]:
        inputs = "calibration=samples recipe=r.yaml statistics=s.json"
        quantize = f"quant-opt m.mlir -o q.mlir '--quantize={inputs} {option}"
        refused(f"{quantize}=m.mlir'", f"{option} {MODEL}")
        refused(f"{quantize}=door/sample0007.npz'", SAMPLES)
        refused(f"{quantize}=r.yaml'", "would overwrite the recipe")
        refused(f"{quantize}=s.json'", "would overwrite the statistics")
        refused(f"{quantize}=./q.mlir'", "would both write")
    with Path("m.mlir").open() as model:
        refused("quant-opt --quantize='scheme=W8A16 save-recipe=m.mlir'", MODEL, stdin=model)
    refused(
        "quant-opt m.mlir --quantize='scheme=W8A16 save-recipe=m.mlir' -o m.mlir",
        "would both write",
    )
    later_pass = "--quant-gptq=calibration=x.npz"
    refused(f"quant-opt m.mlir --quantize='scheme=W8A16 save-recipe=x.npz' {later_pass}", SAMPLES)
    refused("quant-opt m.mlir --mlir-generate-reproducer=m.mlir", MODEL)
    refused(
        """quant-opt m.mlir --quantize=calibration=samples -o "samples/it's, {odd}.npz" """, SAMPLES
    )
    for path in ["source", "source/model.safetensors"]:
        for name in ["model.safetensors", "config.json"]:
            refused(
                f"quant-opt graph.mlir --quant-bind-weights=path={path} -o source/{name}",
                "overwrite the checkpoint",
            )
    for _ in range(2):
        passes("quant-opt graph.mlir --quant-bind-weights=path=source -o source/bound.mlir")
    passes("quant-opt m.mlir -o m.mlir --mlir-print-debuginfo")


def check_quant_run() -> None:
    shutil.copy("m.mlir", "plain")
    refused("quant-run plain --input=x.npz --output=plain", MODEL)
    refused("quant-run m.mlir --input=x.npz --compare=plain --output=plain", MODEL)
    refused(
        "quant-run m.mlir --input=x.npz --compare=m.mlir --report=model.json", f"--report {MODEL}"
    )
    refused("quant-run m.mlir --input=samples --output=door/", SAMPLES)
    refused("quant-run m.mlir --input=samples --output=samples/sample0007.npz", SAMPLES)
    refused("quant-run m.mlir --input=samples/sample0007.npz --output=samples", SAMPLES)


def check_quant_compile() -> None:
    Path("deploy").mkdir()
    for name in ["m.weights", "libm2.so"]:
        Path("deploy", name).write_text("mine")
    refused("quant-compile m.mlir --name=m2 -o deploy", "will not replace 'deploy/libm2.so'")
    Path("deploy/m.weights").rename("deploy/net.weights")
    refused("quant-compile m.mlir --name=net -o new/../deploy", "will not replace")
    passes("quant-compile m.mlir --name=own --cpu=native -o deploy")
    shutil.copy("m.mlir", "deploy/libown.a")
    refused("quant-compile deploy/libown.a --name=own -o deploy", MODEL)


def check_checkpoint_export() -> None:
    """An export replaces only what an export wrote, and as it was written."""
    passes("quant-opt m.mlir --quantize=scheme=W8A16 -o q.mlir")
    export = "quant-opt q.mlir -o /dev/null --quant-export-checkpoint='source=source path={}'"
    write_folder("other", {"w": normal(2)})
    Path("other/README.md").write_text("theirs")
    for path in ["other", "new/../other", "samples", "."]:
        refused(export.format(path), "did not write it")
    Path("source/vocab.txt").write_text("a")
    Path("out").mkdir()
    passes("quant-opt q.mlir --quant-export-checkpoint='source=source path=out' -o out/q.mlir")
    Path("source/vocab.txt").unlink()
    Path("out/notes.txt").write_text("mine")
    passes(export.format("out"))
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "README.md",
        "config.json",
        "model.safetensors",
        "notes.txt",
        "q.mlir",
    ]
    refused(export.format("out").replace("/dev/null", "out/config.json"), "would both write")
    refused(
        export.format("out").replace("/dev/null", "source/README.md"), "would overwrite the source"
    )
    refused(
        export.format("out").replace("q.mlir", "graph.mlir --quant-bind-weights=path=out"),
        "overwrite the checkpoint",
    )
    Path("out/model-1-of-2.safetensors").write_text("mine")
    refused(export.format("out"), "'model-1-of-2.safetensors' was added or changed")
    Path("out/model-1-of-2.safetensors").unlink()
    Path("out/README.md").write_text("edited")
    refused(export.format("out"), "'README.md' was added or changed")


write_inputs()
check_quant_opt()
check_quant_run()
check_quant_compile()
check_checkpoint_export()
