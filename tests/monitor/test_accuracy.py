"""The accuracy metrics and their pooling, against figures worked out by hand."""

import math
from statistics import NormalDist

import numpy as np
import pytest
from numpy import nan
from sklearn.metrics import mean_pinball_loss
from support.forecasts import actuals, batch

from batchfc.domain.names import BACKTEST, BASELINE, LIVE, PUBLISHED
from batchfc.domain.states import ValueAdded
from batchfc.evaluation.scores import Scorer
from batchfc.evaluation.value_added import value_added
from batchfc.store.accuracy import ALL_STEPS, WHOLE_DATASET
from batchfc.store.tables import METRICS


def table(all_scores, model=PUBLISHED, kind=LIVE):
    """The count and the metrics, by subject and step."""
    return {
        (subject, step): {"n": scores.n[i]} | {name: values[i] for name, values in scores.metrics.items()}
        for scores in all_scores
        if (scores.model, scores.kind) == (model, kind)
        for i, (subject, step) in enumerate(zip(scores.subjects.tolist(), scores.steps.tolist(), strict=True))
    }


def n_and_mae(all_scores, **which):
    return {place: (row["n"], row["mae"]) for place, row in table(all_scores, **which).items()}


def metrics_of(actual, forecast, **options):
    scorer = Scorer(first=1, cutoff=len(actual), window=len(actual))
    return table(scorer.score([batch(0, forecast, **options)], actuals(actual, first=1)))[1, ALL_STEPS]


def test_every_metric():
    # The errors are 2, -5, 3 and -10. The intervals reach 3.84 and 5.88 to each side.
    scored = metrics_of(actual=[10, 20, 0, -40, nan], forecast=[12, 15, 3, -50, 1], sd=3, naive_mae=4)
    quantiles = {p: np.array([12, 15, 3, -50]) + 3 * NormalDist().inv_cdf(p) for p in (0.025, 0.1, 0.5, 0.9, 0.975)}
    losses = [mean_pinball_loss([10, 20, 0, -40], values, alpha=p) for p, values in quantiles.items()]
    assert list(scored) == ["n", *METRICS]
    assert scored == pytest.approx(
        {
            "n": 4,
            "mae": 20 / 4,
            "rmse": math.sqrt((4 + 25 + 9 + 100) / 4),
            "mape": 100 * (2 / 10 + 5 / 20 + 10 / 40) / 3,
            "smape": 100 * (2 / 11 + 5 / 17.5 + 3 / 1.5 + 10 / 45) / 4,
            "wape": 100 * 20 / 70,
            "mase": 5 / 4,
            "bias": -10 / 4,
            "bias_pct": 100 * -10 / 70,
            "cover_80": 50,
            "cover_95": 75,
            "pinball": np.mean(losses),
        }
    )


def test_zeros_that_were_forecast_exactly_have_no_error_and_no_percentages():
    scored = metrics_of(actual=[0, 0], forecast=[0, 0], sd=0, naive_mae=0)
    assert {name for name, value in scored.items() if math.isnan(value)} == {"mape", "wape", "mase", "bias_pct"}
    assert (scored["mae"], scored["smape"], scored["cover_80"]) == (0, 0, 100)


def test_a_rounding_error_does_not_take_an_actual_out_of_its_interval():
    assert metrics_of(actual=[0.1 + 0.2, 0.3001], forecast=[0.3, 0.3], sd=0)["cover_95"] == 50


def test_only_the_window_counts_and_models_and_kinds_stay_apart():
    batches = [batch(0, [1, 2, 4], BACKTEST, baseline=9), batch(1, [10, 20], LIVE)]
    scores = Scorer(first=1, cutoff=3, window=2).score(batches, actuals([0, 0, 0], first=1))
    assert n_and_mae(scores) == {(1, ALL_STEPS): (2, 15), (1, 1): (1, 10)}
    assert n_and_mae(scores, kind=BACKTEST) == {(1, ALL_STEPS): (2, 3)}
    assert n_and_mae(scores, kind=BACKTEST, model=BASELINE) == {(1, ALL_STEPS): (2, 9)}
    assert n_and_mae(scores, model=BASELINE) == {}


def test_the_dataset_pools_chunks_of_any_horizon_and_leaves_totals_out():
    scorer = Scorer(first=1, cutoff=2, window=2)
    scorer.score([batch(0, [1])], actuals([0, 0], first=1))
    second_chunk = actuals(np.zeros((2, 2)), first=1, first_key=2, totals=[3])
    of_series = scorer.score([batch(0, [[3, 8], [50, 70]], first_key=2)], second_chunk)
    assert n_and_mae(of_series)[3, ALL_STEPS] == (2, 60)
    assert n_and_mae(scorer.dataset_scores()) == {
        (WHOLE_DATASET, ALL_STEPS): (3, 4),
        (WHOLE_DATASET, 1): (2, 2),
        (WHOLE_DATASET, 2): (1, 8),
    }


def test_the_history_is_the_accuracy_as_it_stood_at_each_period():
    scorer = Scorer(first=1, cutoff=5, window=2)
    scorer.score([batch(origin, [2**origin]) for origin in range(5)], actuals([0] * 5, first=1))
    assert n_and_mae(scorer.history(since=0)) == {
        (1, 1): (1, 1),
        (2, 1): (2, 1.5),
        (3, 1): (2, 3),
        (4, 1): (2, 6),
        (5, 1): (2, 12),
        (5, ALL_STEPS): (2, 12),
    }
    assert {period for period, _ in table(scorer.history(since=4))} == {4, 5}


def test_value_added_counts_each_overridden_period_once_with_its_last_override():
    earlier = batch(0, [[100, 100, 100, 100], [5, 5, 5, 5]], baseline=90)
    earlier.published[0] = [120, 150, 100, 130]
    later = batch(1, [104], baseline=95)
    later.published[0] = 111
    happened = actuals([[117, 110, 100, nan], [1, 1, 1, 1]], first=1)
    assert value_added([earlier, later], happened) == {
        "s1": ValueAdded(periods=2, published=3 + 1, statistical=17 + 6, baseline=27 + 15)
    }
