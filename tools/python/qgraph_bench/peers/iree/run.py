"""Runs the function `main` of a module that IREE has compiled."""

from typing import Any

import iree.runtime

from qgraph_export.model import Tensors

from ..runner import Runner, serve


def _load(path: str, threads: int, example: Tensors) -> Runner:
    """The example and the results stay on the device, which keeps copies out of the times."""
    iree.runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    config = iree.runtime.Config("local-sync" if threads == 1 else "local-task")
    module = iree.runtime.VmModule.mmap(config.vm_instance, path)
    function = iree.runtime.load_vm_module(module, config)["main"]

    def upload(sample: Tensors) -> list[Any]:
        return [iree.runtime.asdevicearray(config.device, each) for each in sample.values()]

    uploaded = upload(example)

    def run(sample: Tensors) -> Tensors:
        """Names the results as quant-run names those without a name."""
        returned = function(*(uploaded if sample is example else upload(sample)))
        results = returned if isinstance(returned, tuple) else [returned]
        return {f"output{index}": each for index, each in enumerate(results)}

    return run


if __name__ == "__main__":
    serve(_load)
