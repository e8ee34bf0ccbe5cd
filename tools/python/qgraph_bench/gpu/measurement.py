"""Checks and times one model of a folder."""

import json
import math
import statistics
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..deployment.library import Library, Tensor, describe
from ..metrics import sqnr
from . import launches, peers
from .catalog import Case, excerpt, models
from .devices import Cpu, Device, Gpu, Work
from .matrices import regenerate

_ROUNDS = 5
_BLOCK_MILLISECONDS = 25


class Measurement:
    """Our library and its peer, on one device."""

    def __init__(self, folder: Path, scratch: Path, options: Namespace, cleanup: ExitStack) -> None:
        self._start, self._options = time.perf_counter(), options
        manifest = json.loads((folder / "manifest.json").read_text())
        self._model, self._shapes = models(tiny=manifest["tiny"])[folder.name], manifest["shapes"]
        self._expected = dict(np.load(folder / "expected.npz"))
        self._captured: list[Work] = []
        weights = scratch / "net.weights"
        regenerate(folder / "weights.zip", weights)
        self._progress("regenerated the weights")
        self._device: Device = Gpu() if manifest["target"] == "cuda" else Cpu()
        # PyTorch has loaded the libraries of CUDA that this one needs.
        self._library = Library(folder / "libnet.so", weights, cleanup, self._device.stream)
        self._progress(f"loaded them on {self._device.description}")
        zeros = partial(torch.zeros, device=self._device.name)
        self._caches = {name: zeros(shape) for name, shape in self._library.caches.items()}

    def run(self) -> bool:
        """Prints a line for each case. Returns whether all results agree with the CPU's."""
        agreements = [self._compare(case) for case in self._model.cases]
        self._progress("timed")
        # Last, since the profiler may slow all that follows it.
        if self._options.profile or self._options.launches:
            for case in self._model.cases:
                self._profile(f"{self._model.name}, {case.name}", self._capture_ours(case)[0])
            self._progress("profiled")
        return all(agreements)

    def _compare(self, case: Case) -> bool:
        ours, output = self._capture_ours(case)
        self._device.milliseconds(ours, 1)
        if self._device.stream is not None:
            self._library.synchronize()
        decibels = sqnr(excerpt(output.cpu().numpy()), self._expected[case.name])
        agrees = decibels >= self._model.least_sqnr
        title = f"{self._model.name} in {self._model.scheme}, {case.name}"
        verdict = f"{decibels:.1f} dB against the CPU, of at least {self._model.least_sqnr}"
        print(f"{'ok  ' if agrees else 'FAIL'} {title}: {verdict}")
        if self._options.no_peer:
            print(f"time {title}: {self._time([ours])[0]:.3f} ms")
        else:
            own, peer = self._time([ours, self._capture_peer(case)])
            print(f"time {title}: {own:.3f} ms, PyTorch {peer:.3f} ms, ratio {peer / own:.2f}")
        return agrees

    def _capture_ours(self, case: Case) -> tuple[Work, Any]:
        """Returns a replay and its output, which holds NaN until then."""
        inputs = self._upload(case) | self._caches
        shape = self._expected[f"shape of {case.name}"].tolist()
        output = torch.empty(shape, device=self._device.name)

        def run() -> None:
            tensors = [self._describe(inputs[name]) for name in self._library.inputs]
            self._library.run_into(tensors, self._describe(output))

        replay = self._capture(run)
        output.fill_(math.nan)
        return replay, output

    def _capture_peer(self, case: Case) -> Work:
        inputs = self._upload(case)
        if "x" in inputs:
            inputs["x"] = inputs["x"].to(self._device.peer_type, memory_format=torch.channels_last)
        return self._capture(lambda: self._peer(inputs))

    def _capture(self, work: Work) -> Work:
        # A graph does not own the tensors that it reads, but the work refers to them.
        self._captured.append(work)
        return self._device.capture(work)

    @cached_property
    def _peer(self) -> peers.Peer:
        like = torch.empty(0, dtype=self._device.peer_type, device=self._device.name)
        return peers.build(self._model, peers.random_weights(self._shapes, like))

    def _upload(self, case: Case) -> dict[str, Any]:
        arrays = self._model.inputs(case)
        return {name: torch.from_numpy(each).to(self._device.name) for name, each in arrays.items()}

    def _describe(self, tensor: Any) -> Tensor:
        element = tensor.element_size(), tensor.is_floating_point()
        return describe(tensor.data_ptr(), tensor.shape, *element, self._device.dlpack_type)

    def _time(self, works: Sequence[Work]) -> list[float]:
        """Returns the median of each one's blocks, which alternate."""
        time_of = self._device.milliseconds
        # The first replay also uploads the graph.
        warm = [min(time_of(work, 1), time_of(work, 1)) for work in works]
        counts = [math.ceil(_BLOCK_MILLISECONDS / each) for each in warm]
        rounds = [list(map(time_of, works, counts)) for _ in range(_ROUNDS)]
        return [statistics.median(blocks) for blocks in zip(*rounds, strict=True)]

    def _profile(self, title: str, work: Work) -> None:
        recorded = launches.record(self._device, work)
        if self._options.profile:
            print(f"\n{title}\n{launches.by_name(recorded)}\n")
        if self._options.launches:
            with self._options.launches.open("a") as file:
                file.write(f"{title}\n{launches.in_order(recorded)}\n\n")

    def _progress(self, message: str) -> None:
        print(f"     {self._model.name}: {message} after {time.perf_counter() - self._start:.1f} s")
