"""Faults that begin with a leap and end with one: spikes, and dropouts that keep their noise."""

import numpy as np

from tdgs_pipeline.cleaning.inquiry import LONGEST_SPIKE, Inquiry, overlaps
from tdgs_pipeline.cleaning.suspicion import LASTING
from tdgs_pipeline.core.verdict import Fault

# A leap against the steps nearby, the partners' steps at that instant, and the channel's size.
SUSPECTED_LEAP, UNSUSPECTED_LEAP = (4.5, 1.5, 0.04), (8.0, 4.0, 0.25)
_MOST_DOUBTED = 256


def find_spikes(inquiry: Inquiry) -> dict[int, bool]:
    """Returns the places of the leaps that do not come back, and whether each is a fault even by itself."""
    steps, closeup = inquiry.steps, inquiry.closeup
    sizes = np.abs(steps.unexplained)
    places = np.flatnonzero(sizes > np.maximum(SUSPECTED_LEAP[0] * steps.usual, SUSPECTED_LEAP[2]))
    if not len(places):
        return {}
    sizes, usual, partners = sizes[places], steps.usual[places], steps.of_partners(places)
    plain, faint = (
        (sizes > nearby * usual) & (sizes > shared * partners) & (sizes > smallest)
        for nearby, shared, smallest in (UNSUSPECTED_LEAP, SUSPECTED_LEAP)
    )
    reach = 3 if inquiry.kind == Fault.DROPOUT else min(LONGEST_SPIKE, max(3, inquiry.length // 50))
    excursions, counter = steps.returns(places, reach)
    widths = excursions[:, 1] - excursions[:, 0]
    is_spike = (widths > 0) & ((widths <= 3) | (counter > 0.5) | (inquiry.kind == Fault.SPIKES))
    columns = closeup.columns[places + 1]
    suspected = overlaps(columns[:, None] + np.array([-inquiry.slack, inquiry.slack]), inquiry.rough) > 0
    if inquiry.kind == Fault.SPIKES:
        # Beside a clear spike, the partners' own activity is no excuse.
        top = sizes[is_spike & faint].max(initial=0)
        spikes = is_spike & (plain | (faint & (sizes > 0.3 * top) & (suspected | (sizes > 0.5 * top))))
    else:
        spikes = is_spike & plain
    inquiry.add(Fault.SPIKES, closeup.spans_at(excursions[spikes].clip(0, len(closeup.raw))))
    lasting = plain
    # Once the edges are known, the largest faint leap that is left is only noise.
    if inquiry.kind in (Fault.JUMP, Fault.GAIN, Fault.DROPOUT) and not inquiry.suspicion.is_proven:
        top = sizes[~is_spike & faint].max(initial=0)
        lasting = plain | (faint & suspected & (sizes > 0.3 * top))
    sharp = (sizes > 15 * usual) & (sizes > 6 * partners)
    if inquiry.kind == Fault.JUMP:
        lasting = lasting | sharp
    lasting = lasting & ~is_spike
    if inquiry.kind == Fault.SPIKES:
        # Spikes that overlap are hard to pair, so a leap among them must prove that it lasts.
        for index in np.flatnonzero(lasting)[:_MOST_DOUBTED].tolist():
            place = int(places[index])
            if not steps.lasts(place, 4 * reach):
                lasting[index] = False
                inquiry.add(Fault.SPIKES, closeup.spans_at(steps.disturbed(place, 4 * reach)))
    kept = lasting | (sharp & ~plain & ~is_spike)
    return dict(zip(places[kept].tolist(), lasting[kept].tolist(), strict=True))


def find_dropouts(inquiry: Inquiry, is_fault: dict[int, bool]) -> list[int]:
    """Returns the leaps that are no edge of one."""
    closeup, steps = inquiry.closeup, inquiry.steps
    leaps, rest, offset, index = list(is_fault), [], 0.0, 0
    may_last = inquiry.suspect[-1] if inquiry.kind == Fault.DROPOUT else inquiry.kind not in LASTING
    while index < len(leaps):
        leap, is_last = leaps[index], index == len(leaps) - 1
        size = steps.unexplained[leap]
        stretch = closeup.values[0, leap + 1 : None if is_last else leaps[index + 1] + 1]
        may_be = abs(offset + size) > 0.3 * abs(size) and not (is_last and not may_last)
        may_be &= any(is_fault[edge] for edge in leaps[index : index + 2])
        if may_be and inquiry.is_baseline(stretch, abs(size), steps.usual[leap] / 2):
            inquiry.add(Fault.DROPOUT, closeup.spans_at(np.array([[leap + 1, leap + 1 + len(stretch)]])))
            index += 2
        else:
            rest += [leap] * is_fault[leap]
            offset, index = offset + size, index + 1
    return rest
