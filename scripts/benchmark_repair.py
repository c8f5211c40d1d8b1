"""Hide part of one healthy channel at a time, and compare the repair with two plain ways to fill the gap.

    python scripts/benchmark_repair.py PATH... [--hide fifth|tail] [--channels N] [--seed N]

Each PATH, a file or a folder, gives one row. Errors are RMSE over the channel's standard deviation, and a refusal
counts as infinite. Healthy means labelled correct or, without labels, complete and not constant.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline import Fault, OperatingPoint, Result, Shot, Verdict, repair
from tdgs_pipeline.core.findings import Finding
from tdgs_pipeline.core.labels import INCORRECT
from tdgs_pipeline.labels.labelled import read_labelled

Floats = NDArray[np.float64]
POOR = 0.7


def healthy_arrays(path: Path) -> Iterator[Floats]:
    for labelled in read_labelled([path]):
        signals = labelled.shot.read().astype(np.float64)
        signals = signals[(labelled.labels.incorrect != INCORRECT) & np.isfinite(signals).all(axis=1)]
        yield signals[signals.std(axis=1) > 0]


def draw_gap(length: int, hide: str, rng: np.random.Generator) -> slice:
    if hide == "tail":
        return slice(int(length * rng.uniform(0.1, 0.8)), length)
    start = int(rng.integers(length - length // 5 + 1))
    return slice(start, start + length // 5)


def repaired(signals: Floats, channel: int, gap: slice) -> Floats:
    shot = Shot.from_array(signals)
    hidden = [row == channel for row in range(len(signals))]
    result = Result(
        channels=shot.channels,
        verdicts=tuple(Verdict.INCORRECT if own else Verdict.CORRECT for own in hidden),
        scores=np.array(hidden, dtype=float),
        similarity=np.eye(len(signals), dtype=np.float32),
        findings=tuple((Finding.on(shot, Fault.GAP, [(gap.start, gap.stop)]),) if own else () for own in hidden),
        operating_point=OperatingPoint(),
        source=shot,
    )
    return repair(result).signals[channel, gap]


def interpolated(signals: Floats, channel: int, gap: slice) -> Floats:
    samples = np.arange(signals.shape[1])
    return np.interp(samples[gap], np.delete(samples, gap), np.delete(signals[channel], gap))


def best_partner(signals: Floats, channel: int, gap: slice) -> Floats:
    """The partner that correlates best outside the gap, with the least-squares scale and offset."""
    seen = np.delete(signals, gap, axis=1)
    means = seen.mean(axis=1)
    centred = seen - means[:, None]
    products, powers = centred @ centred[channel], np.square(centred).sum(axis=1)
    powers[powers == 0] = powers[channel] = np.inf
    partner = np.argmax(products**2 / powers)
    return means[channel] + products[partner] / powers[partner] * (signals[partner, gap] - means[partner])


def measure(path: Path, hide: str, channels: int | None, rng: np.random.Generator) -> Floats:
    """(case, method) errors of interpolation, the best partner and the repair."""
    errors = []
    for signals in healthy_arrays(path):
        for channel in rng.permutation(len(signals))[:channels]:
            gap = draw_gap(signals.shape[1], hide, rng)
            fills = np.array([fill(signals, channel, gap) for fill in (interpolated, best_partner, repaired)])
            errors.append(np.sqrt(np.mean((fills - signals[channel, gap]) ** 2, axis=1)) / signals[channel].std())
    return np.where(np.isnan(errors), np.inf, errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    parser.add_argument("--hide", choices=["fifth", "tail"], default="fifth", help="any 20%%, or the last 20 to 90%%")
    parser.add_argument("--channels", type=int, help="try only this many channels of each array")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(f"| Shots | Cases | Interpolation | Best partner | Repair | Ratio | Refused | Rebuilt, error over {POOR} |")
    print("| --- " * 8 + "|")
    for path in options.paths:
        errors = measure(path, options.hide, options.channels, np.random.default_rng(options.seed))
        interpolation, partner, ours = np.median(errors, axis=0)
        refused = np.isinf(errors[:, 2])
        print(
            f"| {path.stem} | {len(errors)} | {interpolation:.3f} | {partner:.3f} | {ours:.3f} "
            f"| {ours / min(interpolation, partner):.2f} | {refused.mean():.1%} "
            f"| {np.mean(~refused & (errors[:, 2] > POOR)):.1%} |"
        )


if __name__ == "__main__":
    main()
