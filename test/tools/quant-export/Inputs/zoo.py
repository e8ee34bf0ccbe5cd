"""Checks the zoo's figures and targets on cases worked out by hand."""

import math
from dataclasses import replace

import numpy as np

from qgraph_bench import metrics
from qgraph_bench.report import Outcome
from qgraph_bench.zoo.check import report
from qgraph_bench.zoo.entries import ENTRIES
from qgraph_bench.zoo.tasks import Run
from qgraph_bench.zoo.variants import DECODER, FOUR_BITS, W8A8, Result

assert metrics.word_errors("The dog, it's here!", "the dog it's here") == 0
assert metrics.word_errors("a x c e f", "a b c d e") == 3
assert metrics.word_errors("", "a b") == metrics.word_errors("a b", "") == 2

# The second token has a probability of 1/2 and the third of 1/8, whatever the offset.
logits = np.log([[[1, 1], [7, 1], [9, 9]]]) + 1000
assert math.isclose(metrics.perplexity(logits, np.array([[0, 0, 1]])), 4)

# A masked token does not count, and the worst output does.
expected = {"states": np.ones((1, 2, 2)), "pooled": np.ones((1, 2))}
actual = {"states": np.array([[[1.1, 1.1], [9, 9]]]), "pooled": np.full((1, 2), 1.01)}
run = Run("", {"attention_mask": np.array([[1, 0]])}, actual, expected)
assert math.isclose(run.worst_sqnr(), 20)
assert math.isnan(replace(run, actual=actual | {"pooled": np.full((1, 2), np.nan)}).worst_sqnr())


def failures(results):
    outcome = Outcome()
    report(results, outcome)
    return len(outcome.failures)


good = Result(20, "", 1.05, 0.6, 5.7, 1.01, 0, 1)
without_samples = DECODER[-1]
for variant, change, count in (
    (W8A8, {}, 0),
    (W8A8, {"sqnr": 19.9}, 1),
    (W8A8, {"sqnr": math.nan, "perplexity_ratio": math.nan}, 2),
    (W8A8, {"perplexity_ratio": 1.06}, 1),
    (W8A8, {"integer_share": 0.59}, 1),
    (W8A8, {"speed_up": 1}, 1),
    (without_samples, {"perplexity_ratio": 1.08, "integer_share": 0}, 0),
    (without_samples, {"perplexity_ratio": 1.09}, 1),
    (FOUR_BITS, {"perplexity_ratio": 1.2, "sqnr": 5, "speed_up": 0.5}, 0),
    (FOUR_BITS, {"perplexity_ratio": 1.21, "bits_per_weight": 5.71}, 2),
):
    assert failures({"model": {variant: replace(good, **change)}}) == count, (variant, change)
assert failures({"model": {W8A8: "quant-opt failed"}}) == 1

# The mean share is a target of the whole zoo.
for share, count in ((0.89, 1), (0.91, 0)):
    assert failures({name: {W8A8: replace(good, integer_share=share)} for name in ENTRIES}) == count
