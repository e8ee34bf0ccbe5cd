"""Runs the attention of model.mlir beside NumPy's."""

import numpy as np

from support.metrics import assert_close
from support.seeded import normal
from support.tools import expect_status, run_ours


def attend(*arrays, status=0):
    """Returns the results, or the message of a failure."""
    np.savez("in.npz", *arrays)
    result = expect_status(status, "quant-run", "model.mlir", "--input=in.npz", "--output=out.npz")
    return result.stderr or list(np.load("out.npz").values())


def check_attention() -> None:
    """Reading one of the huge rows beyond the length would show in the result."""
    for tokens, length in [(1, 7), (20, 50)]:
        cache, new = (normal(1, 2, rows, 3) for rows in (50, tokens))
        cache[:, :, length:] = 1e30
        y, updated = run_ours("model.mlir", [cache, new, np.ones(length, "f")])
        cache[:, :, length - tokens : length] = new
        rows = cache[0, :, :length]
        assert_close([y], [(new[0] @ rows.transpose(0, 2, 1) @ rows).ravel()], "attention")
        np.testing.assert_array_equal(updated, cache.ravel())


def check_absent_cache() -> None:
    """A cache that the samples lack is zeros, anew for each sample."""
    news = normal(3, 1, 2, 1, 3)
    outputs, caches = attend(news, np.ones((3, 7), "f"))
    expected = np.zeros((3, 1, 2, 50, 3), "f")
    expected[:, :, :, 6:7] = news
    np.testing.assert_array_equal(caches, expected)
    np.testing.assert_array_equal(outputs, attend(expected * 0, news, np.ones((3, 7), "f"))[0])
    assert "the model takes 3 arguments, but got 1 array" in attend(news, status=1)


def check_overflow() -> None:
    """The mask is longer than the cache."""
    assert "out of range" in attend(
        normal(1, 2, 50, 3), normal(1, 2, 20, 3), np.ones(51, "f"), status=1
    )


check_attention()
check_absent_cache()
check_overflow()
