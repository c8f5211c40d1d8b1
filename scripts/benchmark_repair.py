"""Measure masks and repair on healthy shots, by spoiling one channel at a time. Prints a Markdown table.

    python scripts/benchmark_repair.py PATH... [--measure rebuilding|masks|pairs|corrections] [--channels N]

Each PATH, a file or a folder, gives one row. Healthy means labelled correct or, without labels, complete and not
constant. docs/repair.md describes each measure.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, permutations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tdgs_pipeline import Fault, OperatingPoint, Result, Shot, Verdict, clean, mask, repair
from tdgs_pipeline.core.findings import Finding
from tdgs_pipeline.core.labels import INCORRECT
from tdgs_pipeline.labels.labelled import read_labelled

Floats = NDArray[np.float64]
POOR = 0.7
SPIKES = 5
MASKED = ("stuck", "dropout", "jump", "spikes", "noise", "gain")
CORRECTED = ("jump", "jumps", "gain", "polarity", "swapped", "delay")
PASSING, LASTING = ("stuck", "dropout", "spikes", "noise", "pickup"), ("jump", "gain", "drift")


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
        verdicts=tuple(Verdict.INCORRECT if is_hidden else Verdict.CORRECT for is_hidden in hidden),
        scores=np.array(hidden, dtype=float),
        similarity=np.eye(len(signals), dtype=np.float32),
        findings=tuple(
            (Finding.on(shot, Fault.GAP, [(gap.start, gap.stop)]),) if is_hidden else () for is_hidden in hidden
        ),
        operating_point=OperatingPoint(),
        source=shot,
    )
    return repair(result).signals[channel, gap]


def interpolated(signals: Floats, channel: int, gap: slice) -> Floats:
    samples = np.arange(signals.shape[1])
    return np.interp(samples[gap], np.delete(samples, gap), np.delete(signals[channel], gap))


def best_partner(signals: Floats, channel: int, gap: slice) -> Floats:
    """The partner that correlates best outside the gap, with the least-squares scale and offset."""
    known = np.delete(signals, gap, axis=1)
    means = known.mean(axis=1)
    centred = known - means[:, None]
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


def rebuilding(path: Path, options: argparse.Namespace, rng: np.random.Generator) -> dict[str, object]:
    errors = measure(path, options.hide, options.channels, rng)
    interpolation, partner, ours = np.median(errors, axis=0)
    refused = np.isinf(errors[:, 2])
    return {
        "Cases": len(errors),
        "Interpolation": f"{interpolation:.3f}",
        "Best partner": f"{partner:.3f}",
        "Repair": f"{ours:.3f}",
        "Ratio": f"{ours / min(interpolation, partner):.2f}",
        "Refused": f"{refused.mean():.1%}",
        f"Rebuilt, error over {POOR}": f"{np.mean(~refused & (errors[:, 2] > POOR)):.1%}",
    }


def trials(path: Path, count: int, rng: np.random.Generator) -> Iterator[tuple[Floats, int, NDArray[np.intp]]]:
    """A healthy array, a row that is judged correct, and four times in order, spread over the array's activity."""
    arrays = list(islice(healthy_arrays(path), count))
    good = [np.array(clean(signals).good) - 1 for signals in arrays]
    for trial in range(count):
        signals = arrays[trial % len(arrays)]
        level = np.abs(signals - np.median(signals[:, :16], axis=1, keepdims=True)).mean(axis=0)
        active = np.flatnonzero(level > 0.3 * np.quantile(level, 0.9))
        times = np.quantile(active, np.array([0.08, 0.3, 0.55, 0.8]) + rng.uniform(0, 0.12, 4)).astype(np.intp)
        yield signals, int(rng.choice(good[trial % len(arrays)])), times


def extent(trace: Floats) -> float:
    return float(np.ptp(np.quantile(trace, [0.005, 0.995])))


def spoil(
    signals: Floats, row: int, kind: str, start: int, stop: int, size: float, rng: np.random.Generator
) -> NDArray:
    """Plant a fault in place, and return the samples that it affects. Of a drift, only the worse half counts."""
    trace, affected = signals[row], np.zeros(signals.shape[1], dtype=bool)
    when = slice(start, None if kind in (*LASTING, "jumps") else stop)
    count, sign = len(trace[when]), rng.choice([-1, 1])
    match kind:
        case "stuck":
            trace[when] = trace[start]
        case "dropout":
            trace[when] = rng.normal(0, 0.002 * size, count)
        case "spikes":
            when = rng.choice(np.arange(start, stop), SPIKES, replace=False)
            trace[when] += 1.5 * size * sign
        case "noise":
            trace[when] += rng.normal(0, 0.4 * size, count)
        case "pickup":
            trace[when] += 0.4 * size * np.sin(np.linspace(0, 2 * np.pi * rng.uniform(8, 25), count))
        case "jump":
            trace[when] += 0.5 * size * sign
        case "jumps":
            for at in (start, *rng.integers(start, len(trace) - 8, 4)):
                trace[at:] += 0.5 * size * sign
        case "gain":
            trace[when] *= 2.4**sign
        case "drift":
            trace[when] += np.linspace(0, 1.2 * size * sign, count)
            when = slice(start + count // 2, None)
        case "polarity":
            trace *= -1
        case "delay":
            trace[:] = trace[(np.arange(len(trace)) - round(len(trace) * rng.uniform(0.02, 0.08))).clip(0)]
        case "swapped":
            other = (row + len(signals) // 3) % len(signals)
            signals[[row, other]] = signals[[other, row]]
    affected[when] = True
    return affected


def masks(path: Path, options: argparse.Namespace, rng: np.random.Generator) -> dict[str, object]:
    """The median number of samples on which the mask is wrong, and the share of faults that are flagged at all."""
    errors: dict[str, list[float]] = {kind: [] for kind in MASKED}
    for healthy, row, times in trials(path, options.channels or 20, rng):
        for kind in MASKED:
            signals = healthy.copy()
            affected = spoil(signals, row, kind, *times[1:3], extent(healthy[row]), rng)
            result = clean(signals)
            wrong = (mask(result)[row] != affected) & (result.validity_timed()[row] != -1)
            errors[kind].append(wrong.sum() / (SPIKES if kind == "spikes" else 1) if result.incorrect[row] else np.inf)
    cells = {kind: f"{np.median(each):g} ({np.isfinite(each).mean():.0%})" for kind, each in errors.items()}
    return {"Samples": healthy.shape[1], **cells}


def pairs(path: Path, _: argparse.Namespace, rng: np.random.Generator) -> dict[str, object]:
    """Two faults in one channel. One is masked when 95% of its samples are."""
    kinds = [pair for pair in permutations(PASSING + LASTING, 2) if not set(pair) <= set(LASTING)]
    outcomes = []
    for pair, (healthy, row, times) in zip(kinds, trials(path, len(kinds), rng), strict=True):
        signals, size = healthy.copy(), extent(healthy[row])
        affected = [spoil(signals, row, pair[at], *times[2 * at : 2 * at + 2], size, rng) for at in (0, 1)]
        result = clean(signals)
        unusable, named = result.validity_timed()[row] != 0, {finding.fault for finding in result.findings[row]}
        is_masked = all(unusable[each].mean() >= 0.95 for each in affected)
        outcomes.append((result.incorrect[row], is_masked, named >= set(pair), bool(named - set(pair))))
    titles = "Flagged", "Both masked", "Both named", "Another kind named"
    return {title: f"{share:.0%}" for title, share in zip(titles, np.mean(outcomes, axis=0), strict=True)}


def corrections(path: Path, options: argparse.Namespace, rng: np.random.Generator) -> dict[str, object]:
    """The share of faults that are corrected; then the median errors of their level and of their changes."""
    errors: dict[str, list[tuple[float, float]]] = {kind: [] for kind in CORRECTED}
    count = options.channels or 20
    for healthy, row, times in trials(path, count, rng):
        for kind in CORRECTED:
            signals, size = healthy.copy(), extent(healthy[row])
            spoil(signals, row, kind, *times[1:3], size, rng)
            result = clean(signals)
            # Rebuilding the other flagged channels would only cost time.
            verdicts = np.array(result.verdicts, dtype=object)
            verdicts[result.incorrect & (np.arange(len(signals)) != row)] = Verdict.UNJUDGED
            mended = repair(replace(result, verdicts=tuple(verdicts)))
            if (done := mended.corrected[row]).any():
                misses, steps = mended.signals[row] - healthy[row], done[1:] & ~mended.rebuilt[row, :-1]
                changes = np.sqrt(np.nanmean(np.diff(misses)[steps] ** 2) / np.mean(np.diff(healthy[row])[steps] ** 2))
                errors[kind].append((np.sqrt(np.mean(misses[done] ** 2)) / (0.5 * size), changes))
    return {
        kind: "{:.0%}: {:.1%}, {:.1%}".format(len(each) / count, *np.median(each, axis=0)) if each else "0%"
        for kind, each in errors.items()
    }


def main() -> None:
    measures = {each.__name__: each for each in (rebuilding, masks, pairs, corrections)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH")
    parser.add_argument("--measure", choices=measures, default="rebuilding")
    parser.add_argument("--hide", choices=["fifth", "tail"], default="fifth", help="any 20%%, or the last 20 to 90%%")
    parser.add_argument("--channels", type=int, help="try only this many channels")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for number, path in enumerate(options.paths):
        row = {"Shots": path.stem} | measures[options.measure](path, options, np.random.default_rng(options.seed))
        for cells in ([row, ["---"] * len(row)] if number == 0 else []) + [row.values()]:
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
