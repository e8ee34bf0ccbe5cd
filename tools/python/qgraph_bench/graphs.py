"""Exports graphs without their weights, and turns them into quantized libraries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from qgraph_export import commands
from qgraph_export.errors import UserError, explained

from .artifacts import cached_file, exporter_sources
from .compiler import Compiler, bind_flag
from .workloads import LANGUAGE_MODEL


@dataclass(frozen=True)
class Graph:
    """A model whose weights are arguments, and their checkpoint."""

    path: Path
    checkpoint: Path

    def compile(self, compiler: Compiler, settings: str, folder: Path) -> Path:
        """Writes a library to `folder`. `settings` are those of `--quantize`."""
        model = folder.with_name(f"{folder.name}.mlirbc")
        compiler.write(self.path, model, bind_flag(self.checkpoint), f"--quantize={settings}")
        compiler.compile(model, folder, "--cpu=native")
        model.unlink()
        return folder

    def cached_library(self, compiler: Compiler, name: str, settings: str) -> Path:
        """Returns the folder of a library that is kept until the graph or a tool changes."""
        tools = [compiler.tools / tool for tool in ("quant-opt", "quant-compile")]
        write = partial(self.compile, compiler, settings)
        library = self.path.with_name(name) / "library"
        return cached_file(library, settings, [self.path, *tools], write)


def export(folder: Path, words: Sequence[str], sources: Sequence[Path] = ()) -> Path:
    """Returns the graph that quant-export writes, which is kept until it or `sources` change."""

    def write(path: Path) -> None:
        if commands.main([*words, "--weights-as-arguments", "--no-check", "-o", str(path)]):
            raise UserError(f"cannot export '{words[0]}'")

    return cached_file(folder / "graph.mlir", words, [*exporter_sources(), *sources], write)


def language_model(
    cache: Path,
    capacity: int,
    name: str = LANGUAGE_MODEL,
    *,
    batch: int = 1,
    all_logits: bool = False,
) -> Graph:
    """Returns a decoder, with a key-value cache of `capacity` tokens."""
    from huggingface_hub import snapshot_download

    with explained(f"download '{name}'"):
        checkpoint = snapshot_download(name, allow_patterns=["*.json", "*.safetensors"])
    words = [checkpoint, f"--kv-cache={capacity}", f"--shape={batch}x2"]
    words += ["--all-logits"] * all_logits
    folder = cache / f"{Path(name).name}-{batch}x{capacity}{'-all-logits' * all_logits}"
    return Graph(export(folder, words), Path(checkpoint))


def packing(scheme: str, group_size: int | None = None) -> str:
    """Returns the settings of `--quantize`. Without a group size, the scheme's own applies."""
    return f"scheme={scheme}" + (f" group-size={group_size}" if group_size else "")


def uniform_packing(scheme: str, group_size: int | None) -> str:
    """Returns the settings under which the head and the embedding get the scheme too."""
    return f'{packing(scheme, group_size)} recipe="{Path(__file__).with_name("uniform.yaml")}"'


def symmetric_packing(scheme: str, group_size: int) -> str:
    """Returns the settings for groups without zero points, as in ggml's Q4_0."""
    return f'{packing(scheme, group_size)} recipe="{Path(__file__).with_name("symmetric.yaml")}"'
