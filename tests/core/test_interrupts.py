import signal
from contextlib import suppress

import pytest

from tdgs_pipeline.core.interrupts import holding_interrupts, interruptible

pytestmark = pytest.mark.usefixtures("ctrl_c_raises")


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def test_an_interrupt_waits_for_a_block_that_allows_it():
    done = []
    with pytest.raises(KeyboardInterrupt), holding_interrupts():
        ctrl_c()
        done.append("bookkeeping")
        with interruptible():
            done.append("next task")
    assert done == ["bookkeeping"]


def test_a_held_interrupt_is_not_lost_at_the_end():
    with pytest.raises(KeyboardInterrupt), holding_interrupts():
        ctrl_c()


def test_a_second_interrupt_does_not_wait():
    done = []
    with pytest.raises(KeyboardInterrupt), holding_interrupts():
        ctrl_c()
        ctrl_c()
        done.append("bookkeeping")
    assert done == []


def lose_it():
    with suppress(KeyboardInterrupt):
        ctrl_c()


def turn_it_into_an_error():
    try:
        ctrl_c()
    finally:
        raise ValueError("cannot close")


@pytest.mark.parametrize("library_call", [ctrl_c, lose_it, turn_it_into_an_error])
def test_an_interruptible_block_ends_in_its_interrupt_once(library_call):
    with holding_interrupts(), pytest.raises(KeyboardInterrupt), interruptible():
        library_call()
