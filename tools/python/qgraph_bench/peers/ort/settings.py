"""The ways to quantize that ONNX Runtime documents for x86. The fastest one is compared.

Of two that are as fast, the earlier is taken, so the more accurate ones come first.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Setting:
    """Options of ONNX Runtime's quantizer. Weights are always signed and symmetric."""

    name: str
    description: str
    per_channel: bool = True
    signed_activations: bool = False
    operator_format: bool = False
    # Whether only convolutions, and the factors of matrix products, are quantized.
    factors_only: bool = False

    @property
    def is_dynamic(self) -> bool:
        """Whether the ranges of activations are found at run time."""
        return self in DYNAMIC


STATIC = (
    Setting("qdq-s8s8", "static, per channel, QDQ, S8S8", signed_activations=True),
    Setting("qdq-u8s8", "static, per channel, QDQ, U8S8"),
    Setting("qoperator-u8s8", "static, per channel, QOperator, U8S8", operator_format=True),
)
DYNAMIC = (
    Setting("dynamic-channel", "dynamic, per channel, U8S8"),
    Setting("dynamic-tensor", "dynamic, per tensor, U8S8", per_channel=False),
)
# The default would also round a transformer's residuals, and its scores with their mask added.
TRANSFORMER = Setting(
    "qdq-s8s8-factors",
    "static, per channel, QDQ, S8S8, factors of products only",
    signed_activations=True,
    factors_only=True,
)
SETTINGS = {setting.name: setting for setting in (*STATIC, *DYNAMIC, TRANSFORMER)}


def default_static(is_transformer: bool) -> Setting:
    """Returns the static setting that is compared with QGraph's defaults."""
    return TRANSFORMER if is_transformer else STATIC[0]
