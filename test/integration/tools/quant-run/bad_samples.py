"""Gives quant-run each kind of bad file, and prints its message.

Usage: bad_samples.py MODEL
"""

import io
import sys
from pathlib import Path

import numpy as np

from support import safetensors_io
from support.tools import refuse


def check(name, contents=None):
    if contents is not None:
        Path(name).write_bytes(contents)
    Path("out.npz").write_text("old")
    flags = ["--entry=matrix", f"--input={name}", "--output=out.npz"]
    print(refuse("quant-run", sys.argv[1], *flags), end="")
    assert Path("out.npz").read_text() == "old"


def encode(save, *args, **kwargs):
    buffer = io.BytesIO()
    save(buffer, *args, **kwargs)
    return buffer.getvalue()


x = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
check("missing.npz")
check("empty.npy", b"")
check("text.npy", b"1.0, 2.0, 3.0\n")
check("pointer.npz", b"version https://git-lfs.github.com/spec/v1\n")

npy = encode(np.save, x)
check("header.npy", npy[:40])
check("short.npy", npy[:-1])
check("twice.npy", npy + npy)
check("shape.npy", encode(np.save, x.reshape(4, 3, 2)))
check("rank.npy", encode(np.save, x[0].ravel()))
check("rest.npy", encode(np.save, x.reshape(8, 3)[:5]))
check("zero.npy", encode(np.save, x[:0]))
check("nan.npy", encode(np.save, np.where(x == 16, np.nan, x)))
check("overflow.npy", encode(np.save, np.full((2, 3), 1e300)))
check("integer.npy", encode(np.save, x.astype(np.uint8)))
check("pickle.npy", encode(np.save, x.astype(object)))
check("record.npy", encode(np.save, np.zeros(2, [("a", "f4")])))
header = {"descr": "<f4", "fortran_order": False, "shape": (0, 2**62, 4)}
check("huge.npy", encode(np.lib.format.write_array_header_1_0, header))

npz = encode(np.savez, x=x)
check("short.npz", npz[:-30])
check("crc.npz", npz.replace(np.float32(5).tobytes(), np.float32(6).tobytes()))
deflated = encode(np.savez_compressed, x=x)
start = 30 + deflated[26] + deflated[28]
check("deflate.npz", deflated[:start] + b"\xff" + deflated[start + 1 :])
check("none.npz", encode(np.savez))
check("two.npz", encode(np.savez, x=x, y=x))

safetensors_io.save("good.safetensors", {"x": x})
check("short.safetensors", Path("good.safetensors").read_bytes()[:-1])
entry = b'{"x": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 8]}}'
check("span.safetensors", safetensors_io.frame(entry, bytes(8)))
check("deep.safetensors", safetensors_io.frame(b'{"x":' + b"[" * 100000))

Path("folder/inner").mkdir(parents=True)
check("folder")
np.save("folder/inner/a.npy", x)
np.save("folder/inner/b.npy", x[0, 0])
check("folder")
check("folder/inner")
