"""What the global models have learnt is kept between runs, and never changes what a run forecasts."""

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import update
from support.project import BANDS, Project, noise, panel, series

from batchfc.domain.cutoffs import Cutoff
from batchfc.domain.series import SeriesInfo
from batchfc.forecasting.training_schedule import TrainingSchedule
from batchfc.models.boosted import Boosted
from batchfc.models.pooled import PooledRidge
from batchfc.periods.frequency import DAILY, FREQUENCIES, HOURLY, MONTHLY
from batchfc.store import tables
from batchfc.store.database import open_store

DAYS = 400
HORIZON = 7


@pytest.fixture
def trainings(monkeypatch):
    """The length of the first series in each training so far."""
    lengths = []
    for model in (Boosted, PooledRidge):

        def counted(self, histories, *arguments, train=model.train):
            lengths.append(len(histories[0].y))
            return train(self, histories, *arguments)

        monkeypatch.setattr(model, "train", counted)
    return lengths


def sales(days, typo_at=None, planned=0):
    promotion = (noise(DAYS + 50, seed=1) > 1).astype(int)[: days + HORIZON]
    promotion[days:] |= planned
    y = 100 + 40 * promotion + noise(DAYS + 50, 3)[: days + HORIZON]
    y[days:] = np.nan
    if typo_at:
        y[typo_at] *= 1.5
    return series(y, start="2023-01-01", freq="D", promotion=promotion)


def with_trees(project):
    return project.dataset(sales(DAYS), "daily", HORIZON, models="boosted", known_drivers="promotion")


def assert_same_forecasts(project, other):
    pd.testing.assert_frame_equal(project.export()[BANDS], other.export()[BANDS], check_exact=True)


def test_trees_are_trained_again_only_when_enough_is_new(job, trainings):
    with_trees(job).run()
    assert trainings == [DAYS - 18, DAYS], "once for the backtests, and once for the forecast"
    trainings.clear()
    first = job.export()
    job.write(sales(DAYS + 1)).run()
    job.write(sales(DAYS + 6, planned=1)).run()
    assert not trainings and job.export().forecast.min() > first.forecast.min() + 20
    job.write(sales(DAYS + 7)).run()
    assert trainings == [DAYS + 7]


def test_a_correction_reaches_the_kept_trees(project, tmp_path, trainings):
    clean = with_trees(Project(tmp_path / "clean"))
    clean.run()
    clean.write(sales(DAYS + 1)).run()
    with_trees(project).run()
    project.write(sales(DAYS + 1, typo_at=DAYS - 100)).run()
    assert trainings[-1] == DAYS and not project.export().forecast.equals(clean.export().forecast)
    project.write(sales(DAYS + 1)).run()
    assert_same_forecasts(project, clean)


def test_an_override_and_a_what_if_go_on_with_the_same_training(project, command, trainings):
    with_trees(project).run()
    project.write(sales(DAYS + 1)).run()
    trainings.clear()
    before = project.export()
    project.write(f"unique_id,ds,forecast,reason\na,{before.ds[0]:%Y-%m-%d},5,closed\n", "overrides.csv")
    project.settings["datasets"]["d"]["overrides"] = "overrides.csv"
    project.run()
    project.write(sales(DAYS + 1).drop(columns="y"), "plan.csv")
    command(
        "whatif",
        "--dataset",
        "d",
        "--drivers",
        str(project.folder / "plan.csv"),
        "--output",
        str(project.folder / "out.csv"),
    )
    assert pd.read_csv(project.folder / "out.csv").forecast.tolist() == pytest.approx([5, *before.forecast[1:]])
    project.write(sales(DAYS + 2)).run()
    assert not trainings


@pytest.mark.parametrize("model", ["pooled_forest", "pooled_rate"])
def test_what_was_kept_forecasts_as_what_was_just_trained(project, model):
    project.settings["models"] = {"pooled_forest": {"trees": 3}}
    project.dataset(panel(12, 60, sd=5), models=model).run()
    assert project.export("fits").query("model == @model").status.eq("ok").all()
    project.run(force=True)
    assert project.export(history=True).query("kind == 'live'").run_id.nunique() == 1


def test_a_training_that_cannot_be_read_is_made_again(project, trainings):
    with_trees(project).run()
    with open_store(project.config) as store, store.locked(), store.writing() as connection:
        connection.execute(update(tables.trainings).values(packed=b'{"count": 1}'))
    trainings.clear()
    project.write(sales(DAYS + 1)).run()
    assert trainings == [DAYS]


def test_too_little_to_learn_from_is_remembered(project, trainings):
    project.dataset(panel(2, 40), models=["naive", "pooled_ridge"]).run()
    trainings.clear()
    project.write(panel(2, 41)).run()
    assert not trainings and "needs 200 lag windows" in project.export("fits").to_csv()


def schedule(frequency, length, last, backtests=(), live=1000):
    infos = [SeriesInfo(1, "a", is_total=False, first=live - length + 1, last=live)]
    return TrainingSchedule(frequency, infos, last).of(backtests, Cutoff(live, 6, refit=True))


@pytest.mark.parametrize(
    ("frequency", "length", "age", "is_due"),
    [
        (MONTHLY, 15, 1, True),
        (MONTHLY, 60, 2, False),
        (MONTHLY, 60, 3, True),
        (MONTHLY, 240, 4, True),
        (HOURLY, 9000, 167, False),
        (HOURLY, 9000, 168, True),
        (FREQUENCIES["5min"], 20_000, 168, True),
        (DAILY, 60, 3, True),
    ],
)
def test_a_training_is_due_by_its_age_or_by_the_growth_of_the_data(frequency, length, age, is_due):
    assert schedule(frequency, length, last=1000 - age) == {1000: 1000 if is_due else 1000 - age}


def test_no_backtest_forecasts_with_what_was_learnt_after_it():
    backtests = [Cutoff(period, 1, refit=False) for period in range(995, 1000)]
    expected = {995: 995, 996: 995, 997: 997, 998: 997, 999: 997, 1000: 997}
    assert schedule(DAILY, 700, last=997, backtests=backtests) == expected


def test_backtests_of_a_young_dataset_are_trained_again_as_it_grows():
    backtests = [Cutoff(period, 12, refit=True) for period in (982, 988, 994)]
    assert list(schedule(MONTHLY, 36, None, backtests).values()) == [982, 982, 994, 1000]
