"""Compares merged statistics with those of one run, and then damages the file in each way."""

import json
from pathlib import Path

import numpy as np

from support.tools import attempt

TEXT, MODEL = Path("all.json").read_text(), Path("model.mlir").read_text()
FIRST = json.loads(TEXT)["sites"][0]
# The places of the sites with these observers.
AVERAGE, MSE = 1, 3


def sites(path):
    return json.loads(Path(path).read_text())["sites"]


def load(text, model=MODEL, files="edited.json"):
    Path("edited.json").write_bytes(text.encode())
    flag = f"--quant-calibrate=statistics={files} save-statistics=out.json"
    return attempt("quant-opt", flag, input=model)


def refuse(cause, text=TEXT, model=MODEL, files="edited.json"):
    Path("out.json").write_text("old")
    result = load(text, model, files)
    assert result.returncode == 1, (cause, result)
    assert f"error: cannot use the statistics in '{files.split(',')[-1]}'" in result.stderr, result
    assert cause in result.stderr, (cause, result.stderr)
    assert Path("out.json").read_text() == "old"


def edit(index=None, **fields):
    file = json.loads(TEXT)
    (file if index is None else file["sites"][index]).update(fields)
    return json.dumps(file)


def check_merging() -> None:
    """Only a moving average depends on the order of the shards."""
    whole, forward, backward = sites("all.json"), sites("ab.json"), sites("ba.json")
    assert np.allclose(whole[AVERAGE].pop("average"), forward[AVERAGE].pop("average"), rtol=1e-5)
    assert whole == forward
    del whole[AVERAGE], backward[AVERAGE]
    assert whole == backward


def check_reading() -> None:
    """A byte-order mark and CRLF change nothing, and counts are exact past 2^53."""
    assert load("\ufeff" + TEXT.replace("\n", "\r\n")).stdout == Path("all.mlir").read_text()
    assert load(edit(MSE, zeros=2**53 + 1), files="edited.json,edited.json").returncode == 0
    assert sites("out.json")[MSE]["zeros"] == 2**54 + 2


def check_other_models() -> None:
    refuse("another model: the operations agree, but the values", model=MODEL.replace("2.0", "3.0"))
    refuse(
        "another model: the sites agree, but the operations", model=MODEL.replace("mulf", "addf")
    )
    refuse(
        "is a tensor<100xf32> there, but a tensor<9xf32> here", model=MODEL.replace("100x", "9x")
    )
    refuse("another model: it lacks site 'z' of @main", model=MODEL.replace('"a"', '"z"'))
    refuse(
        "another model: it has site 'z'", edit(sites=[*sites("all.json"), {**FIRST, "site": "z"}])
    )
    refuse("with 'mse', but its spec asks for 'entropy'", model=MODEL.replace("mse", "entropy"))


def check_damaged_files() -> None:
    refuse("format version 2, but this release reads up to version 1", edit(version=2))
    refuse("No such file", files="missing.json")
    refuse("empty", "")
    refuse("not a statistics file", "{}")
    refuse("not a statistics file", files="a.npy")
    refuse("not valid JSON", TEXT.replace(":", "=", 1))
    refuse("truncated", TEXT[: len(TEXT) // 2])
    refuse("nested", '{"a":' + "[" * 10**6)
    refuse("'sites'", edit(sites=3))
    refuse("entry 0 of 'sites'", edit(sites=[3]))
    refuse("twice", edit(sites=[FIRST, FIRST]))
    refuse("'batches'", edit(0, batches=-1))
    refuse("'extremes'", edit(0, extremes=[2, 1]))
    refuse("'extremes'", edit(0, extremes=[0, 1e39]))
    refuse("'average'", edit(AVERAGE, average=None))
    refuse("'exponent'", edit(MSE, exponent=10**30))
    refuse("'counts'", edit(MSE, counts=[1]))
    refuse("'zeros'", edit(MSE, zeros=10**30))
    refuse("beyond 2^62", edit(MSE, zeros=2**64 - 1))
    refuse("beyond 2^62", edit(MSE, zeros=2**61), files="edited.json,edited.json")


check_merging()
check_reading()
check_other_models()
check_damaged_files()
