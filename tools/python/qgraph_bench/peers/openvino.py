"""Runs a model in OpenVINO, set up for latency."""

import openvino

from qgraph_export.model import Tensors

from .runner import Runner, serve


def _load(path: str, threads: int, _: Tensors) -> Runner:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        # Where a processor has bf16, OpenVINO would otherwise round the float layers to it.
        "INFERENCE_PRECISION_HINT": "f32",
    }
    model = openvino.Core().compile_model(path, "CPU", settings)
    request = model.create_infer_request()
    names = [output.any_name for output in model.outputs]

    def run(sample: Tensors) -> Tensors:
        results = request.infer(sample, share_inputs=True, share_outputs=True)
        return dict(zip(names, results.to_tuple(), strict=True))

    return run


if __name__ == "__main__":
    serve(_load)
