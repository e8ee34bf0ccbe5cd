"""What differs between timing a model on a GPU and trying it on the CPU."""

import timeit
from collections.abc import Callable

import torch

from ..deployment.library import CPU, CUDA

Work = Callable[[], object]


class Cpu:
    """Calls the work directly."""

    name = "cpu"
    description = "CPU"
    dlpack_type = CPU
    peer_type = torch.float32
    activity = torch.profiler.ProfilerActivity.CPU
    stream: int | None = None

    def capture(self, work: Work) -> Work:
        """Does the work once, and returns what repeats it."""
        work()
        return work

    def milliseconds(self, work: Work, count: int) -> float:
        """Does the work `count` times, waits for it, and returns the mean time."""
        return timeit.timeit(work, number=count) * 1e3 / count


class Gpu:
    """Replays the work from a CUDA graph. From now on, PyTorch uses this object's stream."""

    name = "cuda"
    dlpack_type = CUDA
    peer_type = torch.float16
    activity = torch.profiler.ProfilerActivity.CUDA

    def __init__(self) -> None:
        torch.backends.cudnn.benchmark = True
        self._stream = torch.cuda.Stream()
        torch.cuda.set_stream(self._stream)
        self.stream: int | None = self._stream.cuda_stream
        self.description = torch.cuda.get_device_name()

    def capture(self, work: Work) -> Work:
        """Does the work once, and returns what repeats it."""
        work()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream):
            work()
        replay: Work = graph.replay
        return replay

    def milliseconds(self, work: Work, count: int) -> float:
        """Does the work `count` times, waits for it, and returns the mean time."""
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(count):
            work()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / count


Device = Cpu | Gpu
