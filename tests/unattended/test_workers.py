import os
import signal

import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from support.project import Project, panel

from batchfc.forecasting import stage, workers


def outcome(project):
    return project.export(history=True, model="all").drop(columns="issued_at")


def prepared(project):
    project.settings["models"] = {"pooled_forest": {"trees": 5, "windows": 500}}
    project.settings["report"]["series_pages"] = 0
    return project.dataset(panel(24, 44, sd=4))


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    project = prepared(Project(tmp_path_factory.mktemp("alone")))
    project.run()
    return outcome(project)


def kill_a_worker_in_mid_run(monkeypatch, pids):
    finish, calls = stage.finish_chunk, []

    def finish_and_kill(*arguments):
        calls.append(1)
        if len(calls) == 5:
            os.kill(pids()[0], signal.SIGKILL)
        return finish(*arguments)

    monkeypatch.setattr(stage, "finish_chunk", finish_and_kill)


def test_worker_processes_give_the_same_numbers_though_one_is_killed(project, alone, monkeypatch):
    monkeypatch.setattr(workers, "START_UP", 0)
    kill_a_worker_in_mid_run(
        monkeypatch, lambda: [p.pid for p in psutil.Process().children() if "popen_loky" in " ".join(p.cmdline())]
    )
    prepared(project).settings["compute"] = {"workers": 2}
    project.run()
    pd.testing.assert_frame_equal(outcome(project), alone, check_exact=True)


def test_a_dask_cluster_gives_the_same_numbers_though_a_worker_is_killed(project, alone, monkeypatch):
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        kill_a_worker_in_mid_run(monkeypatch, lambda: [nanny.pid for nanny in cluster.workers.values()])
        prepared(project).settings["compute"] = {"dask": cluster.scheduler_address}
        project.run()
    pd.testing.assert_frame_equal(outcome(project), alone, check_exact=True)


def test_a_series_that_breaks_everything_gets_the_naive_forecast_alone(project, monkeypatch):
    fit_chunk = workers.fit_chunk
    monkeypatch.setattr(
        workers,
        "fit_chunk",
        lambda setup, chunk, most: 1 / 0 if any(one.name == "s01" for one in chunk) else fit_chunk(setup, chunk, most),
    )
    project.dataset(panel(3, 44), models="theta").run()
    assert project.export().groupby("unique_id").forecast.nunique().to_dict() == {"s00": 6, "s01": 1, "s02": 6}
    assert "'s01'" in project.open_alerts().set_index("rule").message["model_failed"]


def test_one_datasets_failure_does_not_stop_the_next(project, monkeypatch):
    finish = stage.finish_chunk
    monkeypatch.setattr(
        stage, "finish_chunk", lambda setup, *rest: 1 / 0 if setup.dataset == "d" else finish(setup, *rest)
    )
    assert "ZeroDivisionError" in project.dataset(panel(1, 30)).dataset(panel(1, 30), name="next").failure()
    assert set(project.export().dataset) == {"next"} and "dataset_failed" in set(project.open_alerts().rule)
