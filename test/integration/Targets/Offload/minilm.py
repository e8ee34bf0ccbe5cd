"""Runs model.mlirbc on the double of each vendor's SDK."""

import numpy as np

from support.devices import check_device
from support.tools import run

inputs = [array[:1] for array in np.load("samples.npz").values()]
for target, scheme, product in [
    ("ascend", "W8A8 calibration=samples.npz", "aclnnQuantMatmul"),
    ("ascend", "W8A16", "aclnnWeightQuant"),
    ("xpu", "W8A16", "gpt_fc_fusion"),
    ("xpu", "W8A8_DYNAMIC", "fc_fusion"),
]:
    # With the default algorithms, the repair leaves some layers in float.
    options = f"--quantize=target={target} scheme={scheme} algorithms=none"
    run("quant-opt", "model.mlirbc", options, "--emit-bytecode", "-o", "q.mlirbc")
    check_device(target, "model.mlirbc", "q.mlirbc", inputs, {product: 37})
