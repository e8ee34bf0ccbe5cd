"""Quantizes a model with ONNX Runtime, and may run the result once on all of the process's CPUs.

Prints the seconds that took, imports aside, and the bytes of anonymous memory held before it.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import sympy  # noqa: F401  (the preprocessing would import it while the clock runs)
from onnxruntime import quantization

from qgraph_export.model import Tensors

from ...artifacts import read_batches
from ...processes import own_memory
from .run import create_session
from .settings import SETTINGS, Setting


class Samples(quantization.CalibrationDataReader):
    """Hands the rows of a .npz file to ONNX Runtime's calibration."""

    def __init__(self, path: Path, batch: int = 1) -> None:
        self._samples = iter(read_batches(path, batch))

    def get_next(self) -> Tensors | None:
        """Returns None after the last sample."""
        return next(self._samples, None)


def _quantize_static(model: str, output: str, setting: Setting, samples: Samples) -> None:
    formats, types = quantization.QuantFormat, quantization.QuantType
    products = ["Gemm", "MatMul"] if setting.factors_only else []
    with tempfile.TemporaryDirectory() as scratch:
        prepared = Path(scratch) / "prepared.onnx"
        quantization.quant_pre_process(model, prepared)
        quantization.quantize_static(
            prepared,
            output,
            samples,
            op_types_to_quantize=["Conv", *products] if products else None,
            extra_options={"OpTypesToExcludeOutputQuantization": products},
            quant_format=formats.QOperator if setting.operator_format else formats.QDQ,
            per_channel=setting.per_channel,
            activation_type=types.QInt8 if setting.signed_activations else types.QUInt8,
            weight_type=types.QInt8,
        )


def _quantize_dynamic(model: str, output: str, setting: Setting) -> None:
    """Quantizes a model that the transformer optimizer has fused, as that tool itself does."""
    quantization.quantize_dynamic(
        model,
        output,
        per_channel=setting.per_channel,
        weight_type=quantization.QuantType.QInt8,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )


def main() -> None:
    """Quantizes statically where there are samples, else dynamically."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("output")
    parser.add_argument("setting", choices=list(SETTINGS))
    parser.add_argument("calibration", nargs="?", type=Path)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--first-input", type=Path)
    options = parser.parse_args()
    sample = dict(np.load(options.first_input)) if options.first_input else None
    imported = own_memory("RssAnon")
    setting = SETTINGS[options.setting]
    start = time.perf_counter()
    if options.calibration:
        samples = Samples(options.calibration, options.batch)
        _quantize_static(options.model, options.output, setting, samples)
    else:
        _quantize_dynamic(options.model, options.output, setting)
    if sample:
        create_session(options.output, threads=len(os.sched_getaffinity(0))).run(None, sample)
    print(time.perf_counter() - start, imported)


if __name__ == "__main__":
    main()
