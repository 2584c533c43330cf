"""A project with some history of every kind, which each released version has lived through."""

import numpy as np
import pandas as pd

from .project import days, seasonal, series

TABLES = {
    "observations": "dataset unique_id ds y",
    "accuracy": "dataset unique_id model kind step n mae",
    "alerts": "dataset unique_id rule ds message",
    "retractions": "dataset retraction_id run_id what rows",
    "loads": "dataset run_id file",
    "rejects": "dataset file row reason",
}
SUMMED = {"frequency": "daily", "horizon": 2, "aggregate": "sum", "models": "naive"}
PLAN = "from,to\n2015-03-01,2015-03-31\n2015-09-01,2015-09-30\n2016-04-01,2016-04-30\n"
LATER_PROMOTION = "2017-06-01,2017-06-30\n"


def configure(project):
    project.settings["report"]["series_pages"] = 0
    planning = {"known_drivers": "promo", "driver_sources": "plan.csv", "overrides": "overrides.csv"}
    project.dataset(None, name="sales", horizon=3, models=["naive", "ets"], **planning)
    project.dataset(None, name="tills", source="t?.csv", load="append", **SUMMED)
    project.dataset(None, name="shops", source="s?.csv", load="replace", **SUMMED)
    for settings in project.settings["datasets"].values():
        settings["stale_after"] = "never"
    return project


def sales(months, revised=False):
    y = seasonal(months) + 100 * np.isin(np.arange(months), [2, 8, 15]) + revised * (np.arange(months) == 20)
    return pd.concat([series(y), series(seasonal(months, 1), "b")])


def till(day, rows=10, y=2.0):
    return pd.DataFrame({"ds": [f"2020-01-{day:02}"] * rows, "y": y})


def last_files():
    """As the sources stand when the history ends."""
    shops = pd.concat([days("2020-01-20", "2020-02-05", 3.0, name).drop(4) for name in "xy"])
    return {
        "sales.csv": sales(27, revised=True),
        "plan.csv": PLAN + LATER_PROMOTION,
        "overrides.csv": "unique_id,ds,forecast,reason\nb,2017-05,150,Strike\nc,2017-05,1,Typo\n",
        "t2.csv": till(2, 14),
        "t3.csv": till(3),
        "t4.csv": till(4, y=2000.0),
        "s2.csv": shops,
    }


def live_through_history(project):
    files = last_files()
    configure(project).write(PLAN, "plan.csv").write(files["overrides.csv"], "overrides.csv")
    project.write(
        pd.concat([sales(25), series(seasonal(25, 2), "dropped"), series([1.0], "typo", "2016-01-01")]), "sales.csv"
    )
    project.write(till(1), "t1.csv").write(till(2), "t2.csv")
    project.write(pd.concat([days("2020-01-01", "2020-01-31", 2.0, name) for name in "xyz"]), "s1.csv").run()
    project.call("retract", "--dataset", "sales", "--series", "typo")
    project.remove("t1.csv").remove("s1.csv").write(sales(26), "sales.csv")
    for file in ("plan.csv", "t2.csv", "t3.csv", "s2.csv"):
        project.write(files[file], file)
    project.run()
    project.write(files["sales.csv"], "sales.csv").run()
    bad_run = project.write(files["t4.csv"], "t4.csv").run().run_id
    project.call("retract", "--run", str(bad_run))
    return project


def exported(project):
    """As CSV texts."""
    tables = {name: project.export(name)[columns.split()] for name, columns in TABLES.items()}
    tables["forecasts"] = project.export(history=True, model="all")
    tables["revisions"] = project.export("revisions").query("dataset == 'sales' and driver == ''")
    tables["revisions"] = tables["revisions"][["unique_id", "stamp", "value", "file", "run_id", "retraction_id"]]
    # Commands run on the real clock.
    tables["forecasts"] = tables["forecasts"].drop(columns="issued_at")
    return {name: table.to_csv(index=False, float_format="%.9g") for name, table in tables.items()}
