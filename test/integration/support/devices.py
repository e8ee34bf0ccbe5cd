"""Runs a model on the double of a vendor's SDK, beside the CPU."""

import os
import re
from collections import Counter
from pathlib import Path

import numpy as np

from support.tools import run, run_ours

# Both vendors give f16 from their weight-only products, after up to four roundings.
HALF_ERROR = 4 * 2.0**-11
PRODUCTS = ("aclnnQuantMatmul", "aclnnWeightQuant", "aclnnGroupedMatmul", "aclnnQuantConvolution")
PRODUCTS += ("fc_fusion", "gpt_fc_fusion", "conv2d_fusion", "xft_quant2d")


def run_on(target, model, inputs, *flags):
    """The results, and how often each of the vendor's products ran."""
    log = Path("vendor.log").resolve()
    log.write_text("")
    os.environ["QRT_DOUBLE_LOG"] = str(log)
    results = run_ours(model, inputs, f"--target={target}", "--threads=1", *flags)
    calls = log.read_text().split()
    products = Counter(p for call in calls for p in PRODUCTS if call.startswith(p))
    downloads = sum(bool(re.search("download|device_to_host", call)) for call in calls)
    return results, dict(products), downloads


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def check_device(target, source, model, inputs, expected_products, *flags):
    """Holds the target to the CPU, and returns the number of downloads.

    An error of f16 can move a value across a boundary between two codes. Where the
    model rounds activations, the bound thus also has the error of that rounding.
    """
    results, products, downloads = run_on(target, model, inputs, *flags)
    assert products == expected_products, f"{target} ran {products}"
    (on_cpu, *_), (in_float, *_) = (run_on("cpu", path, inputs)[0] for path in (model, source))
    bound = HALF_ERROR
    if "qgraph.quantize" in run("quant-opt", model, "--mlir-elide-resource-strings-if-larger=1"):
        bound += relative_error(on_cpu, in_float)
    error = relative_error(results[0], on_cpu)
    assert error <= bound, f"{target} is {error} from the CPU, not within {bound}"
    return downloads
