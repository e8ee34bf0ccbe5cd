"""Runs QGraph's tools, and upstream's mlir-opt."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from qgraph_export.errors import UserError
from qgraph_export.model import Tensors

from .engines import evaluate
from .processes import Command, run

# Keeps printed IR small, and puts each op's indexing maps on its own line.
WITHOUT_WEIGHTS = ("--mlir-print-local-scope", "--mlir-elide-elementsattrs-if-larger=16")


@dataclass(frozen=True)
class Compiler:
    """The tools in one folder."""

    tools: Path

    def opt_command(self, model: Path, *options: str | Path) -> Command:
        """Returns a quant-opt command line."""
        return [self.tools / "quant-opt", "--mlir-disable-threading", model, *options]

    def opt(self, model: Path, *options: str | Path) -> str:
        """Returns what quant-opt prints."""
        return run(self.opt_command(model, *options))

    def write(self, model: Path, output: Path, *options: str) -> Path:
        """Writes the result of quant-opt to `output` as bytecode."""
        self.opt(model, *options, "--emit-bytecode", "-o", output)
        return output

    def report(self, model: Path, *options: str) -> str:
        """Returns what the passes print, without the IR."""
        return self.opt(model, *options, "-o", "/dev/null")

    def compile(self, model: Path, folder: Path, *options: str) -> Path:
        """Writes the model's library, as `net`, to `folder`."""
        run([self.tools / "quant-compile", model, "--name=net", *options, "-o", folder])
        return folder

    def engine(self, model: Path) -> Command:
        """Returns the command that runs a model."""
        return [self.tools / "quant-run", model]

    def run(self, model: Path, samples: Path) -> Tensors:
        """Returns the model's results."""
        return evaluate(self.engine(model), samples)


def bind_flag(checkpoint: Path) -> str:
    """Returns the option of quant-opt that binds a checkpoint."""
    return f'--quant-bind-weights=path="{checkpoint}"'


def mlir_opt(model: Path, *options: str | Path) -> Command:
    """Returns a command line of upstream's mlir-opt, which has none of QGraph's code."""
    tool = shutil.which("mlir-opt-22") or shutil.which("mlir-opt")
    if tool is None:
        raise UserError("neither mlir-opt-22 nor mlir-opt is on PATH")
    return [tool, "--mlir-disable-threading", model, *options]
