import json

import numpy as np
import pandas as pd
import pytest
from support.project import assert_near, cycle, noise, seasonal, series
from support.report import shown
from support.stored import current_training_window

import batchfc
from batchfc.errors import SourceError
from batchfc.forecasting.fit import fitting

PROMO = np.r_[np.random.default_rng(4).random(84) < 0.2, 0, 1, 0, 0, 1, 1].astype(int)


def with_future(truth, sd=1.0, ahead=6, **options):
    return series(np.r_[truth[:-ahead] + noise(len(truth) - ahead, sd), [np.nan] * ahead], **options)


@pytest.mark.parametrize(
    "models", [None, ["ridge"], ["forest", "kernel_ridge", "anfis"], ["naive", "arima_ga"]], ids=str
)
def test_a_promotion_that_doubles_a_growing_series_is_carried_whole(models):
    truth = 100 * 1.02 ** np.arange(90) * (1 + PROMO)
    settings = {"known_drivers": "promo"} | ({"models": models} if models else {})
    forecasts = batchfc.forecast(with_future(truth, promo=PROMO), frequency="monthly", horizon=6, **settings)
    assert forecasts.forecast.tolist() == pytest.approx(truth[84:].tolist(), rel=0.08)


def test_a_curved_effect_holds_at_the_extremes():
    temperature = np.r_[np.random.default_rng(0).normal(18, 7, 500), 5, 18, 36]
    truth = 100 + 0.2 * (temperature - 17) ** 2
    rows = with_future(truth, 2, 3, freq="D", temperature=temperature)
    forecasts = batchfc.forecast(rows, frequency="daily", horizon=3, known_drivers="temperature")
    assert forecasts.forecast.tolist() == pytest.approx(truth[500:].tolist(), rel=0.06)


def test_useless_drivers_do_no_harm():
    useless = {"same": 3.0, "x": noise(90, seed=1), "twice": 2 * noise(90, seed=1), "past": noise(90, seed=2)}
    forecasts = batchfc.forecast(
        with_future(cycle(90), **useless),
        frequency="monthly",
        horizon=6,
        known_drivers=["same", "x", "twice"],
        drivers="past",
    )
    assert_near(forecasts, cycle(6), 2)


def test_a_past_only_driver_helps_as_far_as_it_leads_and_no_further():
    y = 100 + noise(124, 10)
    rows = series(np.r_[y[:120], [np.nan] * 2], orders=y[2:], revenue=3 * y[:122])
    forecasts = batchfc.forecast(rows, frequency="monthly", horizon=4, drivers=["orders", "revenue"])
    assert_near(forecasts, [y[120], y[121], 100, 100], 3)
    assert (forecasts.hi_80 - forecasts.lo_80)[2:].min() > 15


def test_a_promotion_lifts_intermittent_demand_too():
    random = np.random.default_rng(1)
    promo = np.r_[random.random(600) < 0.15, 0, 1].astype(int)
    rows = with_future(random.poisson(0.3 + 1.2 * promo), 0, 2, freq="D", promo=promo)
    assert_near(batchfc.forecast(rows, frequency="daily", horizon=2, known_drivers="promo"), [0.3, 1.5], 0.45)


def test_drivers_come_from_other_sources_on_whichever_ids_they_have(job):
    heat = noise(90, 5, 3)
    dates = series(PROMO).ds
    truths = {store: cycle(90) + 2 * heat + 50 * PROMO * (store == "x") for store in "xy"}
    job.write(pd.DataFrame({"Month": dates, "Celsius": heat}), "weather.csv")
    plan = pd.DataFrame({"store": "x", "from": dates, "to": dates + pd.offsets.MonthEnd()})[PROMO > 0]
    sources = [
        {"source": "weather.csv", "time": "Month", "columns": {"heat": "Celsius"}},
        {"source": "plan.csv", "flag": "promo"},
    ]
    rows = pd.concat([with_future(truth, store=store, item="tea") for store, truth in truths.items()])
    job.write(plan, "plan.csv").dataset(
        rows, id=["store", "item"], known_drivers=["promo", "heat"], driver_sources=sources
    ).run()
    assert_near(job.export(), np.r_[truths["x"][84:], truths["y"][84:]], 3)
    assert job.open_alerts().empty
    assert "promo" in [piece["line"] for piece in shown(job, "x/tea")["tables"]["contributions"]]
    job.write(plan[:-1], "plan.csv").run()
    change = job.export("changes").set_index("unique_id").loc["x/tea"]
    assert change.total == pytest.approx(change.drivers, abs=1e-6) == pytest.approx(-50, abs=2)


def test_drivers_are_averaged_over_a_period_and_a_span_counts_by_its_days(project):
    days = pd.DataFrame({"ds": pd.date_range("2021-01-01", "2021-04-30"), "y": 1.0, "price": 4.0})
    project.write("from,to,discount\n2021-02-01,2021-02-07,0.2\n", "plan.csv")
    project.dataset(
        days, horizon=1, aggregate="sum", load="replace", known_drivers=["price", "discount"], driver_sources="plan.csv"
    ).run()
    seen = current_training_window(project)
    assert seen.y.tolist() == [31, 28, 31, 30]
    assert seen.known["price"].tolist() == pytest.approx([4, 4, 4, 4, 4])
    assert seen.known["discount"].tolist() == pytest.approx([0, 0.2 * 7 / 28, 0, 0, 0])
    (alert,) = project.open_alerts().itertuples()
    assert alert.rule == "missing_driver" and "price" in alert.message


def test_what_if_changes_only_what_it_is_given_and_stores_nothing(project):
    truth = cycle(90) + 50 * PROMO
    project.dataset(with_future(truth, promo=PROMO, no_promo=1 - PROMO), known_drivers=["promo", "no_promo"]).run()
    opened = batchfc.open(project.path)
    before = project.export(history=True)
    answer = opened.whatif("d", pd.DataFrame({"ds": ["2022-01-01"], "promo": [1]}))
    assert list(answer) == list(before)
    assert (answer.forecast - project.export().forecast).tolist() == pytest.approx([50, 0, 0, 0, 0, 0], abs=1.5)
    pd.testing.assert_frame_equal(project.export(history=True), before)
    for wrong, cause in (
        ({"ds": ["2019-01-01"]}, "periods that are forecast"),
        ({"ds": ["2022-01-01"], "unique_id": ["b"]}, "no series"),
    ):
        with pytest.raises(SourceError, match=cause):
            opened.whatif("d", pd.DataFrame(wrong | {"promo": [1]}))


def test_what_if_forecasts_once_and_without_challengers(project, monkeypatch):
    rows = with_future(cycle(90) + 50 * PROMO, promo=PROMO)
    project.dataset(rows, known_drivers=["promo"], models=["naive"], challengers=["drift"]).run()
    predicted = []
    predict = fitting.predict
    monkeypatch.setattr(fitting, "predict", lambda spec, *rest: predicted.append(spec.models) or predict(spec, *rest))
    batchfc.open(project.path).whatif("d", pd.DataFrame({"ds": ["2022-01-01"], "promo": [1]}))
    assert [set(models) for models in predicted] == [{"naive", "seasonal_naive"}]


def test_easter_and_trading_days_move_monthly_data(project):
    days = pd.date_range("2010-01-01", "2024-06-30")
    easter = days.isin(pd.date_range(days[0], days[-1], freq=pd.offsets.Easter()) - pd.Timedelta(days=2))
    truth = pd.Series(10.0 * (days.day_of_week < 5) + 80 * easter, days).resample("MS").sum()
    project.dataset(series(truth.to_numpy()[:-6] + noise(168), start="2010-01-01"), holidays="DE-BY").run()
    assert_near(project.export(), truth[-6:], 5)
    assert "Good Friday" in json.dumps(project.export("fits").details.tolist())


@pytest.mark.parametrize("frequency", ["daily", "weekly"])
def test_an_event_has_days_before_and_after(project, frequency):
    fairs = pd.to_datetime(["2018-02-14", "2018-09-05", "2019-05-22", "2019-11-06", "2020-03-11", "2020-07-15"])
    days = pd.Series(100.0, pd.date_range("2018-01-01", "2020-07-26"))
    for shift, lift in ((-1, 30), (0, 90), (1, -40)):
        days[fairs + pd.Timedelta(days=shift)] += lift
    weeks = days.resample("W-MON", label="left", closed="left").sum()
    truth = days if frequency == "daily" else weeks
    ahead = 14 if frequency == "daily" else 2
    project.write(pd.DataFrame({"name": "Fair", "date": fairs, "before": 1, "after": 1}), "events.csv")
    rows = pd.DataFrame({"ds": truth.index, "y": truth + noise(len(truth))})[:-ahead]
    project.dataset(rows, frequency, ahead, events="events.csv").run()
    assert_near(project.export(), truth[-ahead:], 4)


def test_a_driver_that_no_source_has_fails_the_run(project):
    project.write("ds,other\n2015-01-01,1\n", "more.csv")
    project.dataset(series(seasonal(20)), known_drivers=["other", "price"], driver_sources="more.csv")
    assert "'price'" in project.failure()
