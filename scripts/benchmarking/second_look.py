"""What placing faults to the sample, and undoing them, adds to judging a shot."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import tdgs_pipeline as tdgs
from benchmarking.tables import duration, shape
from benchmarking.timing import time_call
from benchmarking.workbench import Workbench
from tdgs_pipeline.cleaning.clean import examine, judge

SIZES = ((120, 200), (64, 100_000))


def second_look(bench: Workbench) -> Iterator[dict]:
    """The second look and the repair, with a jump, a dropout and a noisy stretch in three channels"""
    model = tdgs.load_model()
    for channels, samples in SIZES:
        (healthy,) = tdgs.simulate(
            "ece", shots=1, channels=channels, samples=bench.length(samples), fault_share=0, seed=bench.seed
        )
        signals = np.nan_to_num(healthy.shot.read())
        third, size = signals.shape[1] // 3, np.ptp(signals, axis=1)
        signals[10, third:] += size[10]
        signals[20, third : 2 * third] = 0
        signals[30, third : 2 * third] += np.random.default_rng(bench.seed).normal(0, size[30], third)
        shot = tdgs.Shot.from_array(signals)
        judging = partial(judge, shot, examine(shot, "cpu"), [model], device="cpu")
        (result,) = judging()
        yield {
            "Array": shape(*signals.shape),
            "Flagged": int(result.incorrect.sum()),
            "`clean`": duration(time_call(partial(tdgs.clean, shot, model, device="cpu"))),
            "Of which the second look": duration(time_call(judging) - time_call(partial(judging, second_look=False))),
            "`repair`": duration(time_call(partial(tdgs.repair, result))),
        }
