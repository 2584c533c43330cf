"""What every kind of model owes to the batch interface."""

import json

import numpy as np
import pytest
from support.project import cycle, seasonal

from batchfc.models import KINDS, LocalModel
from batchfc.models.base import PROBABILITIES, GlobalModel
from batchfc.models.history import CannotFit, History

QUICK_SETTINGS = {
    "boosted": {"trees": 30, "examples": 2000},
    "forest": {"trees": 5},
    "pooled_forest": {"trees": 5},
    "arima_ga": {"generations": 20},
}
# A kind that needs an extra has tests of its own.
BUILT_IN_KINDS = [kind for kind, model in KINDS.items() if not model.extra]
LOCAL_KINDS = [kind for kind, model in KINDS.items() if issubclass(model, LocalModel)]
# These can forecast from a single observation.
NEVER_TOO_SHORT = {"naive", "seasonal_naive", "intermittent"}
WITHOUT_SEASON = {"naive", "drift", "intermittent"}


def quick(kind):
    return KINDS[kind](**QUICK_SETTINGS.get(kind, {}))


def batch_for(model):
    """Series that differ in size, length and horizon, one of them with a gap. A global model needs more of them."""
    count = 12 if isinstance(model, GlobalModel) else 3
    series = [(1 + i) * seasonal(48 + 5 * i, seed=i) for i in range(count)]
    series[1][20] = np.nan
    return [History(y, horizon=2 + i % 3, season=12, seed=i) for i, y in enumerate(series)]


def fit(model, histories):
    return model.fit_batch(histories, [None] * len(histories))


def through_json(value):
    return json.loads(json.dumps(value, allow_nan=False))


def assert_same(predictions, expected):
    np.testing.assert_equal([tuple(found) for found in predictions], [tuple(wanted) for wanted in expected])


@pytest.mark.parametrize("kind", BUILT_IN_KINDS)
def test_each_history_gets_a_finite_forecast_of_its_own_length(kind):
    model = quick(kind)
    histories = batch_for(model)
    states = fit(model, histories)
    predictions = model.predict_batch(histories, states)

    assert len(states) == len(predictions) == len(histories)
    for data, (mean, sd, quantiles) in zip(histories, predictions, strict=True):
        assert mean.shape == (data.horizon,)
        # The series differ in size, so this also rules out NaN and most mix-ups between them.
        assert mean == pytest.approx(data.observed.mean(), rel=0.35)
        if sd is not None:
            assert sd.shape == mean.shape
            assert np.isfinite(sd).all()
            assert (sd >= 0).all()
        if quantiles is not None:
            assert quantiles.shape == (len(PROBABILITIES), data.horizon)
            assert np.isfinite(quantiles).all()


@pytest.mark.parametrize("kind", BUILT_IN_KINDS)
def test_a_state_that_went_through_json_predicts_and_refits_the_same(kind):
    model = quick(kind)
    histories = batch_for(model)
    states = fit(model, histories)
    stored = through_json(states)

    expected = model.predict_batch(histories, states)
    assert_same(model.predict_batch(histories, stored), expected)
    assert through_json(model.fit_batch(histories, stored)) == through_json(model.fit_batch(histories, states))


@pytest.mark.parametrize("kind", BUILT_IN_KINDS)
def test_a_result_depends_neither_on_the_order_of_a_batch_nor_on_its_other_series(kind):
    model = quick(kind)
    histories = batch_for(model)
    states = fit(model, histories)
    assert fit(model, histories[::-1]) == states[::-1]

    # A run trains a global model once, and then sends it the batches.
    predictor = model.train(histories, horizon=4, seed=0) if isinstance(model, GlobalModel) else model
    given = model.condense if isinstance(model, GlobalModel) else list
    expected = predictor.predict_batch(given(histories), states)
    assert_same(predictor.predict_batch(given(histories[::-1]), states[::-1]), expected[::-1])
    assert_same(predictor.predict_batch(given(histories[:1]), states[:1]), expected[:1])


@pytest.mark.parametrize("kind", LOCAL_KINDS)
def test_a_series_that_is_too_short_does_not_spoil_the_rest(kind):
    model = quick(kind)
    first, second, _ = batch_for(model)
    short = History(np.array([5.0]), horizon=2, season=12)

    first_state, short_state, second_state = fit(model, [first, short, second])

    assert [first_state, second_state] == fit(model, [first, second])
    if kind in NEVER_TOO_SHORT:
        (prediction,) = model.predict_batch([short], [short_state])
        assert prediction.mean == pytest.approx(5, rel=0.05)
    else:
        assert isinstance(short_state, CannotFit)


def test_a_failed_prediction_does_not_spoil_the_rest():
    model = KINDS["arima"](order=(1, 0, 0), log=True)
    histories = batch_for(model)
    states = fit(model, histories)
    expected = model.predict_batch(histories, states)
    histories[1] = History(-histories[1].y, horizon=2, season=12)

    first, failure, last = model.predict_batch(histories, states)

    assert isinstance(failure, CannotFit)
    assert_same([first, last], [expected[0], expected[2]])


@pytest.mark.parametrize("kind", [kind for kind in LOCAL_KINDS if kind not in WITHOUT_SEASON])
def test_a_state_predicts_from_a_later_training_window(kind):
    model = KINDS[kind](trees=20) if kind == "forest" else KINDS[kind]()
    y = seasonal(89)
    states = through_json(fit(model, [History(y[:84], 3, 12)]))
    (prediction,) = model.predict_batch([History(y[2:], 3, 12, start=2)], states)
    assert prediction.mean == pytest.approx(cycle(92)[89:], abs=5)
