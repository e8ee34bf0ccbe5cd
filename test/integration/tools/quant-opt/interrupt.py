"""Stops quant-opt while its output is open, and looks for files that it left."""

import subprocess
from pathlib import Path

folder = Path("interrupted")
folder.mkdir()
Path("large.mlir").write_text("".join(f"func.func private @f{i}()\n" for i in range(50000)))
# Nobody reads the dump, so the process blocks with its output open.
command = ["quant-opt", "large.mlir", "--cse", "--mlir-print-ir-after-all", "-o", folder / "out"]
with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
    process.stderr.read(1)
    assert any(folder.iterdir())
    process.terminate()
    process.wait()
assert not any(folder.iterdir())
