"""Takes small models through the zoo, and checks its figures and what it caches."""

import os
import runpy
import shutil
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from qgraph_bench.compiler import Compiler
from qgraph_bench.context import Context
from qgraph_bench.zoo import exports, tasks
from qgraph_bench.zoo.entries import Entry
from qgraph_bench.zoo.measurement import measure_float, measure_variants
from qgraph_bench.zoo.variants import W8A8, Variant
from qgraph_export.commands import silence_libraries

silence_libraries()
os.environ["QGRAPH_CACHE"] = "cache"
fixtures = runpy.run_path(str(Path(__file__).with_name("fixtures.py")))
for name in ("timm", "images", "speech"):
    fixtures[name]()
for part in ("calibration", "evaluation"):
    shutil.copytree("images", f"data/imagenet-sample/{part}")
    shutil.copytree("clips", f"data/speech/{part}")
for name in ("data/wikitext-2/valid.txt", "data/wikitext-2/test.txt"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).touch()
options = Namespace(reuse_exports=False)
compiler = Compiler(Path(shutil.which("quant-opt")).parent)
context = Context(compiler, Path("data"), Path.cwd(), (), options)

# PyTorch's count of multiply-adds checks ours, also of a grouped convolution.
speech = Entry(
    "speech", "wav2vec2", replace(tasks.CLASSES, read=tasks.samples.clips), (), (1, 8000)
)
exact = measure_float(speech, context)
assert exact.sqnr > 80 and exact.multiply_adds == exact.pytorch_multiply_adds, exact

entry = Entry("image", "resnet", tasks.CLASSES, (), (1, 3, 32, 32))
variants = (Variant("W8A8", has_samples=False), Variant("FLOAT"), W8A8)
failure, unchanged, quantized = measure_variants(entry, variants, context).values()
assert "ended with status 1" in failure, failure
assert unchanged.sqnr > 80 and unchanged.integer_share == 0, unchanged
assert 20 < quantized.sqnr < 60 and quantized.integer_share > 0.6, quantized
assert quantized.bits_per_weight < 16 < unchanged.bits_per_weight, (quantized, unchanged)

made = []
exports._write = lambda *_: made.append(1)


def is_made_again(entry):
    made.clear()
    exports.prepare(entry, context)
    return bool(made)


assert not is_made_again(entry)
exports.exporter_sources = lambda: [Path(__file__)]
options.reuse_exports = True
assert not is_made_again(entry)
options.reuse_exports = False
assert is_made_again(entry)
options.reuse_exports = True
assert is_made_again(replace(entry, shape=(1, 3, 64, 64)))
