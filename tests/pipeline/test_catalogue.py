"""Datasets that leave the config, are renamed or are dropped."""

import pytest
from support.project import seasonal, series

from batchfc.commands import catalogue
from batchfc.errors import UsageError
from batchfc.store.tables import metadata

VIEWS = ("current_observations", "current_forecasts", "forecast_history", "current_accuracy")


def in_views(project):
    return {name for view in VIEWS for name in project.sql(f"SELECT dataset FROM {view}").dataset}


def rename_in_config(project, old, new):
    project.settings["datasets"][new] = project.settings["datasets"].pop(old)
    return project


def test_a_dataset_that_leaves_the_config_leaves_the_views_and_comes_back(job):
    job.dataset(series(seasonal(30)), name="sales", models="naive").run()
    rename_in_config(job, "sales", "revenue").run()
    assert in_views(job) == set(job.export().dataset) == {"revenue"}
    assert len(job.export(dataset="sales")) == 6
    rename_in_config(job, "revenue", "sales").run()
    assert in_views(job) == {"sales"}


def test_a_run_of_one_dataset_leaves_the_others_current(project):
    project.dataset(series(seasonal(30)), models="naive").dataset(series(seasonal(30)), name="e", models="naive").run()
    project.run(datasets=["d"])
    assert in_views(project) == {"d", "e"}


def test_a_renamed_dataset_keeps_its_archived_rows_and_its_record(job):
    rows = series(seasonal(31))[["ds", "y"]]
    job.dataset(None, name="sales", source="*.csv", models="naive").write(rows[:30], "old.csv").run()
    job.remove("old.csv").write(rows[30:], "new.csv")
    catalogue.rename(rename_in_config(job, "sales", "revenue").config, "sales", "revenue")
    job.run()
    assert job.by_series() == {"revenue": rows.y.tolist()} and in_views(job) == {"revenue"}
    assert job.export("accuracy").query("kind == 'live' and unique_id == 'revenue'").n.max() == 1


def test_a_dropped_dataset_leaves_no_row_and_the_others_whole(job):
    job.dataset(series(seasonal(30)), name="e", models="naive").run()
    counted = [table for table in metadata.tables if table != "runs"]

    def sizes():
        return {table: job.sql(f"SELECT count(*) AS n FROM {table}").n.item() for table in counted}

    before = sizes()
    job.dataset(series(seasonal(30))).run()
    with pytest.raises(UsageError, match="stored already"):
        catalogue.rename(job.config, "d", "e")
    catalogue.drop(job.config, "d")
    assert sizes() == before and in_views(job) == {"e"}
    with pytest.raises(UsageError, match="The store has e"):
        catalogue.drop(job.config, "d")
