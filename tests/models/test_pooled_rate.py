import numpy as np
import pandas as pd
import pytest
from support.project import assert_near, series

import batchfc
from batchfc.models import kernels
from batchfc.models.history import CannotFit, History
from batchfc.models.intermittent import Intermittent
from batchfc.models.pooled_rate import PooledRate

RATES = np.random.default_rng(0).uniform(0.2, 0.9, (300, 1))


def sales(rates):
    return np.random.default_rng(1).poisson(rates).astype(float)


def global_forecasts(rows, horizon):
    histories = [History(y, horizon) for y in rows]
    predictions = PooledRate().predict_batch(histories, [{}] * len(rows))
    return np.array([prediction.mean for prediction in predictions])


def local_forecasts(rows, horizon):
    model = Intermittent()
    histories = [History(y, horizon) for y in rows]
    return np.array([model.predict(model.fit(data, None), data).mean for data in histories])


def test_the_running_averages_agree_with_pandas():
    y = pd.Series([0, 0, 3, 0, np.nan, 1, 0, 0, 4, np.nan, 0, 0])
    found = np.zeros((12, 6))
    kernels.intermittent.running_averages(y.to_numpy(), 0.2, found)
    smoothed = [y.ewm(alpha=alpha, ignore_na=True).mean() for alpha in (0.1, 0.25, 0.5)]
    since_launch = y[2:].ewm(alpha=0.1, ignore_na=True).mean().reindex(y.index, fill_value=0)
    assert found[:, :5] == pytest.approx(np.column_stack([y.expanding().mean(), *smoothed, since_launch]))
    assert found[-1, 5] == pytest.approx(y[y > 0].mean() * 0.95**2)


def test_steady_demand_teaches_it_a_long_memory():
    rows = sales(RATES * np.ones(48))
    rows[::7, 20:23] = np.nan
    together = global_forecasts(rows, 6)
    assert np.abs(together - RATES).mean() < 0.7 * np.abs(local_forecasts(rows, 6) - RATES).mean()
    assert together.mean() == pytest.approx(RATES.mean(), rel=0.05)


def test_items_that_fade_teach_it_to_expect_less_at_each_step():
    rates = 3 * RATES * 0.96 ** np.arange(52)
    rows = sales(rates)[:, :40]
    truth = rates[:, 40:]
    together = global_forecasts(rows, 12)
    assert (np.diff(together.mean(axis=0)) <= 0).all()
    assert np.abs(together - truth).mean() < 0.7 * np.abs(local_forecasts(rows, 12) - truth).mean()


def test_it_sits_out_with_few_series():
    with pytest.raises(CannotFit):
        global_forecasts(sales(RATES[:5] * np.ones(200)), 3)


def test_it_joins_the_default_of_intermittent_series_only():
    rows = [*sales(RATES[:24] * np.ones(40)), np.zeros(40), np.full(40, 9.0)]
    frame = pd.concat(series(y, f"s{i:02}") for i, y in enumerate(rows))
    found = batchfc.forecast(frame, frequency="monthly", horizon=3, model="all")
    models = found.groupby("unique_id").model.agg(set)
    assert {"intermittent", "pooled_rate"} <= models["s00"]
    assert "pooled_rate" not in models["s25"]
    assert_near(found.query("unique_id == 's24'"), 0, 0)
