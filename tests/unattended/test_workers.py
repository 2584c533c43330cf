import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from support.project import Project, panel
from support.report import all_shown

import batchfc
from batchfc.errors import BatchfcError
from batchfc.forecasting import pipeline
from batchfc.forecasting.fit import cluster, workers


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
    finish, calls = pipeline.complete_chunk, []

    def finish_and_kill(*arguments):
        calls.append(1)
        if len(calls) == 5:
            os.kill(pids()[0], signal.SIGKILL)
        return finish(*arguments)

    monkeypatch.setattr(pipeline, "complete_chunk", finish_and_kill)


def test_worker_processes_give_the_same_numbers_though_one_is_killed(project, alone, monkeypatch):
    monkeypatch.setattr(workers, "START_UP_SECONDS", 0)
    kill_a_worker_in_mid_run(
        monkeypatch, lambda: [p.pid for p in psutil.Process().children() if "popen_loky" in " ".join(p.cmdline())]
    )
    prepared(project).settings["compute"] = {"workers": 2}
    project.run()
    pd.testing.assert_frame_equal(outcome(project), alone, check_exact=True)


def test_a_dask_cluster_gives_the_same_numbers_though_a_worker_is_killed(project, alone, monkeypatch):
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        kill_a_worker_in_mid_run(monkeypatch, lambda: [nanny.pid for nanny in local.workers.values()])
        prepared(project).settings["compute"] = {"dask": local.scheduler_address}
        project.run()
    pd.testing.assert_frame_equal(outcome(project), alone, check_exact=True)


@contextmanager
def foreign_worker(address, folder):
    """A Dask worker that finds batchfc in this folder before anywhere else. Gives its address."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1", "--nthreads", "1"]
    command += ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with Client(address, set_as_default=False) as client:
        before = set(client.nthreads())
        process = subprocess.Popen(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(folder)})
        try:
            client.wait_for_workers(len(before) + 1, timeout=60)
            (worker,) = set(client.nthreads()) - before
            yield worker
        finally:
            process.kill()
            process.wait()


def test_a_dask_worker_without_batchfc_fails_the_run_and_is_named(project, tmp_path):
    (tmp_path / "batchfc.py").write_text("raise ModuleNotFoundError(\"No module named 'batchfc'\")")
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as local,
        foreign_worker(local.scheduler_address, tmp_path) as worker,
    ):
        project.settings["compute"] = {"dask": local.scheduler_address}
        failure = project.dataset(panel(1, 30)).failure()
    assert f"{worker} cannot load it (No module named 'batchfc')" in failure
    assert "Install the same batchfc" in failure
    assert project.export().empty


def test_a_dask_worker_with_other_code_fits_nothing_even_if_it_joins_late(tmp_path):
    copy = shutil.copytree(Path(batchfc.__file__).parent, tmp_path / "batchfc")
    (copy / "models" / "newer.py").write_text("NEW = True")
    one_thread = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "protocol": "tcp://"}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **one_thread) as local,
        cluster.connect(local.scheduler_address) as (executor, _),
        foreign_worker(local.scheduler_address, tmp_path) as worker,
    ):
        local.sync(local.workers[0].close)
        assert "batchfc is not" in str(executor.submit(abs, -1).exception(timeout=60))
        with pytest.raises(BatchfcError, match=f"{worker} has "), cluster.connect(local.scheduler_address):
            pass


def test_a_series_that_breaks_everything_gets_the_naive_forecast_alone(project, monkeypatch):
    fit_chunk = workers.fit_chunk
    monkeypatch.setattr(
        workers,
        "fit_chunk",
        lambda spec, chunk: 1 / 0 if any(one.name == "s01" for one in chunk) else fit_chunk(spec, chunk),
    )
    project.dataset(panel(3, 44), models="theta").run()
    assert project.export().groupby("unique_id").forecast.nunique().to_dict() == {"s00": 6, "s01": 1, "s02": 6}
    assert "'s01'" in project.open_alerts().set_index("rule").message["model_failed"]


def test_one_datasets_failure_does_not_stop_the_next(project, monkeypatch):
    finish = pipeline.complete_chunk
    monkeypatch.setattr(
        pipeline, "complete_chunk", lambda spec, *rest: 1 / 0 if spec.dataset == "d" else finish(spec, *rest)
    )
    assert "ZeroDivisionError" in project.dataset(panel(1, 30)).dataset(panel(1, 30), name="next").failure()
    assert set(project.export().dataset) == {"next"} and "dataset_failed" in set(project.open_alerts().rule)


def test_workers_score_and_report_as_one_process_does(job, project, monkeypatch):
    monkeypatch.setattr("batchfc.views.series.MAX_SERIES_PER_CHUNK", 5)
    monkeypatch.setattr("batchfc.monitor.review.MAX_SERIES_PER_CHUNK", 10)
    monkeypatch.setattr("batchfc.commands.readers.MIN_SERIES_PER_WORKER", 2)
    for each in (job, project):
        each.dataset(panel(12, 30), models="naive", challengers="drift")
    project.run()
    job.settings["compute"] = {"workers": 2}
    # They are gone in this process only, so work that is done here fails the run.
    monkeypatch.delattr("batchfc.report.shards.ShardWriter.add")
    monkeypatch.delattr("batchfc.evaluation.scores.Scorer.score")
    job.run()
    for table in ("accuracy", "comparison"):
        pd.testing.assert_frame_equal(job.export(table), project.export(table), check_exact=True)
    assert len(all_shown(job)) == 12 and all_shown(job) == all_shown(project)
