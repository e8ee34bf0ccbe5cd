"""Quantizes a small model with torchao and with ONNX Runtime, into the working folder.

Each model comes with samples, NAME.in.npz, and with its own tool's results, NAME.out.npz.
"""

from typing import Any

import numpy as np
import onnxruntime
import torch
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
from onnxruntime import quantization
from torch import nn
from torchao.quantization import pt2e
from torchao.quantization.pt2e import quantize_pt2e

from qgraph_bench.peers.ort.quantize import Samples


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU())
        self.pool = nn.MaxPool2d(2)
        self.depthwise = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.ReLU())
        self.pointwise = nn.Conv2d(16, 16, 1)
        self.head = nn.Linear(16, 10)

    def forward(self, x: Any) -> Any:
        x = self.pool(self.stem(x))
        x = torch.relu(x + self.pointwise(self.depthwise(x)))
        return self.head(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


def train_with_pt2e(name: str, images: Any) -> None:
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, is_qat=True)
    model = quantize_pt2e.prepare_qat_pt2e(
        torch.export.export(Net(), (images,)).module(),
        xnnpack.XNNPACKQuantizer().set_global(config),
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
    for _ in range(8):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), torch.arange(len(images)) % 10).backward()
        optimizer.step()
    model = pt2e.move_exported_model_to_eval(quantize_pt2e.convert_pt2e(model))
    torch.export.save(torch.export.export(model, (images,)), f"{name}.pt2")
    np.savez(f"{name}.in.npz", x=images.numpy())
    np.savez(f"{name}.out.npz", output0=model(images).detach().numpy())


def quantize_with_ort(name: str, images: Any, storage: Any, *, per_channel: bool) -> None:
    np.savez(f"{name}.in.npz", x=images.numpy())
    names = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(
        Net().eval(), (images[:1],), "float.onnx", **names, opset_version=17, dynamo=False
    )
    quantization.quantize_static(
        "float.onnx",
        f"{name}.onnx",
        Samples(f"{name}.in.npz"),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=per_channel,
        activation_type=storage,
        weight_type=storage,
    )
    # Without VNNI, ONNX Runtime's own integer kernels saturate.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(f"{name}.onnx", options)
    results = [session.run(None, {"x": image.numpy()})[0] for image in images.split(1)]
    np.savez(f"{name}.out.npz", y=np.concatenate(results))


torch.manual_seed(0)
samples = torch.randn(16, 3, 12, 12)
train_with_pt2e("pt2e_qat", samples)
quantize_with_ort("ort_signed", samples, quantization.QuantType.QInt8, per_channel=True)
quantize_with_ort("ort_unsigned", samples, quantization.QuantType.QUInt8, per_channel=False)
