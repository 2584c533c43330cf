"""Without a store, a dataset is read and forecast as by its first run."""

import numpy as np
import pandas as pd
import pytest
from support.project import days, panel, seasonal, series

import batchfc
from batchfc.ingest.memory import read_panel
from batchfc.store import datasets, history
from batchfc.store.database import open_store

MONTHS = series(range(36)).ds
PROMO = (np.arange(36) % 5 == 2).astype(int)
PRICE = seasonal(36, seed=7, sd=20)


def tickets():
    """Of two stores and two items. The first and the last month are not whole, and one day is lost."""
    random = np.random.default_rng(0)
    dates = pd.date_range("2019-01-20", "2020-03-10").drop("2019-10-09").repeat(12)
    return pd.DataFrame(
        {
            "store": random.choice(["x", "y"], len(dates)),
            "item": random.choice(["p", "q"], len(dates)),
            "ds": dates,
            "y": random.integers(1, 9, len(dates)),
        }
    )


def with_drivers():
    sales = np.append(seasonal(33) + 50 * PROMO[:33], [np.nan] * 3)
    return series(sales, promo=PROMO, visits=np.append(PRICE[:33], [np.nan] * 3))


def hours():
    times = pd.date_range("2021-10-22", "2021-11-01", freq="h", tz="Europe/Berlin")
    return pd.DataFrame({"unique_id": "a", "ds": times, "y": seasonal(len(times))})


SUMMED = {"id": ["store", "item"], "aggregate": "sum"}
FILES = {
    "prices.csv": pd.DataFrame({"ds": MONTHS, "price": PRICE}),
    "overrides.csv": "unique_id,ds,forecast,reason\ns00,2017-11,500,fair\ns01,2017,3000,budget\n*,2017-12,+10%,up\n",
    "exclude.csv": "id,from,to\ns00,2016-01-01,2016-03-31\n",
    "ends.csv": "id,end\ns01,2017-10\n",
    "events.csv": "name,date,after\nFair,2015-03-05,1\nFair,2016-04-05,1\nFair,2017-11-05,1\n",
}
CASES = {
    "several models and levels": (panel(2, 33), {"models": ["ets", "arima", "theta"], "levels": [50]}),
    "late and retired series": (pd.concat([panel(2, 33), series(seasonal(31), "late"), series([1.0, 2], "old")]), {}),
    "sums": (tickets(), SUMMED | {"hierarchy": ["store", "item"], "complete_by": "store"}),
    "weekly means": (tickets(), SUMMED | {"aggregate": "mean", "frequency": "weekly"}),
    "zeros": (panel(3, 33).sample(frac=0.7, random_state=0), {"missing": "zero"}),
    "drivers in the frame": (with_drivers(), {"known_drivers": "promo", "drivers": "visits"}),
    "a driver source": (panel(2, 33), {"known_drivers": "price", "driver_sources": "prices.csv"}),
    "overrides": (panel(3, 33), {"overrides": "overrides.csv", "hierarchy": "unique_id"}),
    "other adjustments": (panel(2, 33), {"exclude": "exclude.csv", "lifecycle": "ends.csv", "events": "events.csv"}),
    "exclusions in the config": (panel(2, 33), {"exclude": [{"from": "2017-01-01", "to": "2017-05-31"}]}),
    "hours in a zone": (hours(), {"frequency": "hourly", "timezone": "Europe/Berlin", "models": "seasonal_naive"}),
    "no complete period": (days("2020-01-10", "2020-01-20"), {"aggregate": "sum"}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_python_call_equals_a_first_runs_export(project, monkeypatch, case):
    rows, settings = CASES[case]
    settings = {"frequency": "monthly", "horizon": 3, "models": "theta", "load": "replace"} | settings
    for file, data in FILES.items():
        project.write(data, file)
    project.settings["report"]["series_pages"] = 0
    project.dataset(rows, **settings).run()
    monkeypatch.chdir(project.folder)

    found = batchfc.forecast(rows, name="d", model="all", **settings)

    expected = project.export(model="all").drop(columns=["dataset", "kind", "run_id", "issued_at"])
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert found.empty == (case == "no complete period")


def test_one_model_can_be_chosen_and_an_unknown_one_is_refused():
    settings = {"frequency": "monthly", "horizon": 2, "models": ["naive", "drift"]}
    rows = series([1.0, 2, 3, 4, 5, 6])
    assert batchfc.forecast(rows, model="naive", **settings).forecast.tolist() == [6, 6]
    with pytest.raises(batchfc.BatchfcError, match="Choose from published, combined, drift, naive"):
        batchfc.forecast(rows, model="ets", **settings)


def contents(panel):
    """By name, as keys differ from one store to another."""
    values = panel.read_values([info.key for info in panel.series])
    found = {(info.name, info.is_total): tuple(values[info.key]) for info in panel.series}
    for name, driver in panel.drivers.items():
        values = panel.read_drivers(list(driver.streams.values()))
        found |= {(name, stream, driver.is_flag): tuple(values[key]) for stream, key in driver.streams.items()}
    return found


@pytest.mark.parametrize("load", ["revise", "replace", "append"])
def test_several_files_are_read_as_a_first_run_reads_them(project, load):
    def shops(first, last, y):
        return pd.concat([days(first, last, y + i, name) for i, name in enumerate("abc")], ignore_index=True)

    with_a_bad_cell = shops("2019-01-01", "2019-12-31", 20.0).astype({"y": object})
    with_a_bad_cell.loc[5, "y"] = "oops"
    renamed = shops("2019-12-20", "2020-01-31", 20.0).replace({"c": "sea"})
    with_a_stray = pd.concat([shops("2020-01-25", "2020-02-29", 30.0)[:72], days("2021-02-20", "2021-02-20")])
    project.write(with_a_bad_cell, "d1.csv").write(renamed, "d2.csv").write(renamed, "d3.csv")
    project.write(with_a_stray, "d10.csv").write("nothing of use\n", "d11.csv")
    project.write("from,to\n2019-03-01,2019-03-10\n", "promo.csv")
    project.write("unique_id,ds,forecast\na,2020,9000\nnobody,2020-04,1\n", "o.csv")
    settings = {"known_drivers": "promo", "driver_sources": "promo.csv", "overrides": "o.csv", "hierarchy": "unique_id"}
    summed = {"aggregate": "mean"} if load == "revise" else {"aggregate": "sum"}
    project.settings["report"]["series_pages"] = 0
    project.dataset(None, source="d*.csv", load=load, models="naive", **summed, **settings)

    read = read_panel(project.config, "d", project.now)

    assert not (project.folder / "var").exists()
    assert read.problems == [project.failure()]
    assert read.rejects == list(project.export("rejects")[["file", "row", "reason"]].itertuples(index=False))
    assert {reject.file for reject in read.rejects} == {"d1.csv", "d10.csv", "o.csv"}
    with open_store(project.config) as store, store.reading() as connection:
        dataset = datasets.get(connection, "d")
        stored = history.panel(history.on(connection), dataset, ["promo"])
        np.testing.assert_equal(contents(read.panel), contents(stored))
    assert read.latest_cutoff == dataset.latest_cutoff
    assert read.panel.adjustments == stored.adjustments
    assert read.panel.shortfalls == stored.shortfalls


def test_a_source_that_is_not_there_gives_no_panel(project):
    read = read_panel(project.dataset(None).config, "d", project.now)
    assert read.panel is None
    assert read.problems == [project.failure()]
