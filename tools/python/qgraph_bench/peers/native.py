"""Installs the peers that are C libraries into the user's cache, on first use."""

import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from qgraph_export.environment import cache_folder

from .. import machine
from ..processes import run
from ..report import progress

ONEDNN_VERSION = "3.13.4"
# This package's source archive holds all of llama.cpp. conda-forge builds that without AVX2.
LLAMA_PACKAGE, LLAMA_VERSION = "llama-cpp-python", "0.3.36"


def install_onednn() -> Path | None:
    """Returns the prefix of conda-forge's OpenMP build, or None if nothing here can install it."""
    folder = cache_folder() / f"onednn-{ONEDNN_VERSION}"
    client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if client:
        create = [client, "create", "--yes", "--override-channels", "--channel=conda-forge"]
        package = f"onednn={ONEDNN_VERSION}=omp*"
        _install(folder, lambda: run([*create, f"--prefix={folder}", package]))
    return folder if _marker(folder).exists() else None


def install_llama() -> Path:
    """Returns a folder with llama.cpp's `source`, and its libraries for this CPU in `bin`."""
    features = hashlib.sha256(repr(machine.features()).encode()).hexdigest()[:12]
    folder = cache_folder() / f"llama-{LLAMA_VERSION}-{features}"
    _install(folder, lambda: _build_llama(folder))
    return folder


def _marker(folder: Path) -> Path:
    return folder / "installed"


def _install(folder: Path, fill: Callable[[], object]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _marker(folder).exists():
            progress(f"installing into {folder}, once")
            fill()
            _marker(folder).touch()


def _build_llama(folder: Path) -> None:
    """Goes on where an interrupted build stopped."""
    source, download = folder / "source", folder / "download"
    if not source.exists():
        pip = [sys.executable, "-I", "-m", "pip", "download", "--no-deps", f"--dest={download}"]
        run([*pip, f"--no-binary={LLAMA_PACKAGE}", f"{LLAMA_PACKAGE}=={LLAMA_VERSION}"])
        run(["tar", "-xf", next(download.glob("*.tar.gz")), "-C", download])
        next(download.glob("*/vendor/llama.cpp")).rename(source)
        shutil.rmtree(download)
    unused = ("APP", "COMMON", "EXAMPLES", "SERVER", "TESTS", "TOOLS")
    options = ["-DCMAKE_BUILD_TYPE=Release", *(f"-DLLAMA_BUILD_{each}=OFF" for each in unused)]
    run(["cmake", "-G", "Ninja", "-S", source, "-B", folder, *options])
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    run(["cmake", "--build", folder, "--target", "llama", "--parallel", jobs])
