"""Finds the fastest of ONNX Runtime's int8 forms of a workload, once for each processor."""

from importlib.metadata import version
from pathlib import Path

from ... import machine
from ...artifacts import Files
from ...engines import timed
from ...report import progress
from ...timing import least_milliseconds
from ..models import PeerModel, ort_model
from .settings import DYNAMIC, SETTINGS, STATIC, Setting

_ROUNDS, _RUNS = 5, 4
_TIE = 1.03


def fastest_ort_model(files: Files) -> tuple[Setting, PeerModel]:
    """Makes every form that suits the workload, and times them on one thread."""
    workload = files.workload
    settings: tuple[Setting, ...] = STATIC
    if workload.is_transformer:
        # It advises dynamic forms for these. Of the static ones, U8S8 is the fast one on x86.
        static = [SETTINGS["qdq-u8s8"]] if workload.is_static else []
        settings = (*DYNAMIC, *static)

    def model(setting: Setting) -> PeerModel:
        return ort_model(files, setting, fused=setting.is_dynamic)

    def probe(path: Path) -> None:
        engines = {each.name: timed(model(each).command, files.timed_input, 1) for each in settings}
        times = least_milliseconds(engines, _ROUNDS, max(1, _RUNS // workload.batch), 1)
        progress("ONNX Runtime: " + ", ".join(f"{k} {ms:.2f} ms" for k, ms in times.items()))
        # Noise must not decide a tie in favour of a less accurate setting.
        path.write_text(next(k for k, ms in times.items() if ms <= _TIE * min(times.values())))

    key = (settings, version("onnxruntime"), machine.processor(), machine.features())
    chosen = SETTINGS[files.derive("ort-fastest/name", key, probe).read_text()]
    return chosen, model(chosen)
