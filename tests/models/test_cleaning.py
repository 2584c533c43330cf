"""Events of a known size are added to a known series, and cleaning has to give that series back."""

import numpy as np
import pytest
from support.project import cycle, noise

from batchfc.forecasting.preprocess.cleaning import clean
from batchfc.models.history import History
from batchfc.periods.frequency import HOURLY

N = 96
# The noise has a standard deviation of 1. An event is measured from a few noisy changes, so a repair is off by a few.
ORDINARY = cycle(N) + noise(N)
REPAIR_ERROR = 4


def cleaned(y, season=12, sticky=False):
    return clean(History(y, 1, season), sticky)


def with_event(periods, size):
    y = ORDINARY.copy()
    y[periods] += size
    return y


@pytest.mark.parametrize("seed", range(5))
def test_an_ordinary_series_is_left_alone(seed):
    y = cycle(N) + np.arange(N) + noise(N, 3, seed)
    result = cleaned(y)
    assert result.y == pytest.approx(y)
    assert result.shifted_at == -1
    assert result.doubt == 0


@pytest.mark.parametrize("size", [80, -80])
@pytest.mark.parametrize("length", [1, 4])
def test_an_event_that_passes_is_bridged_and_nothing_else_moves(size, length):
    event = np.arange(50, 50 + length)
    result = cleaned(with_event(event, size))
    assert result.y[event] == pytest.approx(ORDINARY[event], abs=REPAIR_ERROR)
    assert np.delete(result.y, event) == pytest.approx(np.delete(ORDINARY, event))
    assert result.shifted_at == -1


@pytest.mark.parametrize("level", [0, -1000], ids=["positive", "negative"])
def test_the_history_before_a_lasting_shift_moves_to_the_new_level(level):
    y = level + with_event(slice(60, None), 80)
    result = cleaned(y)
    assert result.shifted_at == 60
    assert result.y[60:] == pytest.approx(y[60:])
    assert result.y[:60] == pytest.approx(y[:60] + 80, abs=REPAIR_ERROR)


def test_a_shift_in_a_series_that_grows_by_ratios_is_a_ratio():
    growing = cycle(N) * np.exp(0.03 * np.arange(N) + noise(N, 0.005))
    y = growing.copy()
    y[60:] *= 2
    assert cleaned(y).y == pytest.approx(2 * growing, rel=0.02)


def test_a_sticky_series_loses_its_spike_and_keeps_its_shift():
    price = np.repeat([10.0, 12.0], 30)
    y = price.copy()
    y[15] = 100
    result = cleaned(y, season=1, sticky=True)
    assert result.y == pytest.approx(price)
    assert result.shifted_at == -1


def test_a_peak_that_comes_every_season_is_no_event():
    y = with_event(slice(11, None, 12), 300)
    assert cleaned(y).y == pytest.approx(y)


@pytest.mark.parametrize(
    ("wander", "share_followed"), [(noise(400), 0), (np.cumsum(noise(400)), 0.75)], ids=["level", "random walk"]
)
@pytest.mark.parametrize("season", [1, 12])
def test_a_jump_in_the_last_period_is_followed_as_far_as_changes_have_lasted(wander, share_followed, season):
    y = wander.copy()
    y[-1] += 100
    result = cleaned(y, season)
    assert result.y[:-1] == pytest.approx(y[:-1])
    assert result.y[-1] == pytest.approx(wander[-1], abs=REPAIR_ERROR)
    assert result.offset == pytest.approx(100 * share_followed, abs=12)
    assert result.doubt == pytest.approx(100, abs=REPAIR_ERROR)
    assert result.shifted_at == -1


def test_a_last_fall_in_a_series_that_grows_by_ratios_moves_only_the_forecast():
    y = 100 * np.exp(np.cumsum(0.04 + noise(200, 0.01)))
    y[-1] /= 2
    result = cleaned(y, season=1)
    assert result.y[:-1] == pytest.approx(y[:-1])
    assert result.factor == pytest.approx(1 - 0.75 / 2, abs=0.05)


def test_a_few_hours_at_another_level_are_no_shift_yet():
    y = noise(500)
    y[-4:] += 50
    assert clean(History(y, 1, 24, frequency=HOURLY)).y == pytest.approx(y)


def test_gaps_stay_gaps_and_the_input_is_not_changed():
    y = with_event(50, 80)
    y[[20, 21, 70]] = np.nan
    before = y.copy()
    result = cleaned(y)
    assert np.flatnonzero(np.isnan(result.y)).tolist() == [20, 21, 70]
    assert result.y[50] == pytest.approx(ORDINARY[50], abs=REPAIR_ERROR)
    np.testing.assert_array_equal(y, before)


def test_a_series_that_was_never_negative_does_not_become_so():
    y = 100 + noise(60)
    y[30:] = np.maximum(noise(30, seed=2), 0)
    result = cleaned(y, season=1)
    assert result.shifted_at == 30
    assert result.y.min() == 0


def test_under_two_seasons_nothing_is_cleaned():
    y = with_event(10, 80)[:23]
    assert cleaned(y).y == pytest.approx(y)


def test_the_recovery_from_a_dip_is_no_shift():
    y = noise(300)
    y[290] -= 7
    y[291] += 2.5
    result = cleaned(y, season=7)
    assert result.shifted_at == -1
    assert result.y[:290] == pytest.approx(y[:290])
