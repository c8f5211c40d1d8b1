import io

import numpy as np
import pytest
from matplotlib import pyplot

import tdgs_pipeline as tdgs
from tests.handmade import mixed_signals, result_of, shot_of


@pytest.fixture(autouse=True)
def offscreen():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def titles(figure):
    figure.savefig(io.BytesIO(), dpi=30)
    return [title for axes in figure.axes if (title := axes.get_title(loc="left"))]


def test_an_incorrect_channel_gets_a_panel_that_shows_its_spike():
    signals = mixed_signals(4, 100_000)
    signals[2, 54_321] = 99
    shot = shot_of(signals, channels=("_a", r"$\nonsense$", r"$\c$", "d"))
    figure = tdgs.plot(result_of(shot, {2: [(54_321, 54_322)]}))
    assert titles(figure) == ["Shot 7 /signals", "Pair dissimilarity", r"$\c$: jump"]
    assert figure.axes[-1].lines[0].get_ydata().max() == 99
    assert {text.get_text() for text in figure.axes[-1].get_legend().get_texts()} == set(shot.channels)


def test_channels_can_be_chosen_by_name():
    result = result_of(shot_of(mixed_signals()))
    assert titles(tdgs.plot(result, ["3"]))[2:] == ["3: correct"]
    with pytest.raises(tdgs.TdgsError, match="No channel is named 'x'"):
        tdgs.plot(result, ["x"])


def test_a_shot_without_samples_is_drawn():
    result = result_of(shot_of(np.full((3, 5), np.nan)), verdicts=dict.fromkeys(range(3), tdgs.Verdict.MISSING))
    assert len(titles(tdgs.plot(result))) == 2
