"""The `chronos` kind. Tests that need its extra download amazon/chronos-bolt-tiny, and run by `make test-chronos`."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support.project import cycle, noise, panel, seasonal

from batchfc.errors import UsageError
from batchfc.models.base import PROBABILITIES, Extra
from batchfc.models.chronos import Chronos, load, mean_of_quantiles
from batchfc.models.history import CannotFit, Covariates, Drivers, History, SpecialDays
from batchfc.periods.frequency import DAY, frequency_named

TINY = "amazon/chronos-bolt-tiny"
DECILES = np.arange(1, 10) / 10

needs_the_extra = pytest.mark.skipif(not Chronos.extra.is_installed(), reason="run `make test-chronos`")


@pytest.fixture
def as_if_installed(monkeypatch):
    monkeypatch.setattr(Chronos, "extra", None)


@pytest.fixture(scope="module")
def small_chronos_2(tmp_path_factory):
    """The folder of an untrained Chronos-2, which is enough to show what reaches the network."""
    import torch
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model

    patches = dict.fromkeys(["input_patch_size", "input_patch_stride", "output_patch_size"], 16)
    forecasting = {
        "context_length": 512,
        "quantiles": DECILES.tolist(),
        "use_reg_token": True,
        "max_output_patches": 4,
    } | patches
    config = Chronos2CoreConfig(d_model=32, d_kv=8, d_ff=32, num_layers=2, num_heads=2, initializer_factor=1.0)
    config.update({"chronos_config": forecasting, "chronos_pipeline_class": "Chronos2Pipeline"})
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("chronos-2")
    Chronos2Model(config).save_pretrained(folder)
    return str(folder)


def predict(checkpoint, histories, **settings):
    return Chronos(checkpoint=checkpoint, **settings).predict_batch(histories, [{} for _ in histories])


def with_drivers(y, horizon, known=None, past=None):
    return History(y, horizon, drivers=Drivers(known or {}, past or {}, np.zeros(len(y) + horizon)))


@pytest.mark.parametrize("key", ["models", "publish"])
@pytest.mark.parametrize("name", ["chronos", "small"])
def test_without_the_extra_the_config_says_what_to_install(project, monkeypatch, key, name):
    monkeypatch.setattr(Chronos, "extra", Extra("chronos", package="a-package-that-is-not-installed"))
    project.settings["models"] = {"small": {"kind": "chronos"}}
    assert project.dataset(None).config

    with pytest.raises(UsageError, match=rf"datasets.d.{key}: '{name}' needs batchfc's `chronos` extra"):
        _ = project.dataset(None, **{key: name}).config


def test_naming_the_model_imports_no_torch():
    code = "import sys, batchfc.models as m; m.KINDS['chronos'](); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("checkpoint", "is_folder"), [("amazon/chronos-2", False), ("ours/tuned", True), ("gone", True), ("./a/b", True)]
)
def test_a_folder_is_relative_to_the_config(project, checkpoint, is_folder):
    (project.folder / "ours/tuned").mkdir(parents=True)
    project.settings["models"] = {"chronos": {"checkpoint": checkpoint}}
    expected = str(project.folder / checkpoint) if is_folder else checkpoint
    assert project.dataset(None).config.model("chronos").checkpoint == expected


def test_a_missing_checkpoint_fails_the_model_and_the_forecast_goes_out(project, as_if_installed):
    project.settings["models"] = {"chronos": {"checkpoint": "gone"}}
    project.dataset(panel(1, 30), models="chronos").run()

    assert np.isfinite(project.export().forecast).sum() == 6
    assert project.export("fits").set_index("model").status["chronos"] == "failed"
    assert "there is no checkpoint folder" in " ".join(project.open_alerts().message)


def test_a_series_that_is_too_short_sits_out():
    short, long = Chronos().fit_batch([History(seasonal(2), 1), History(seasonal(9), 1)], [None, None])
    assert isinstance(short, CannotFit)
    assert long == {}


@pytest.mark.parametrize("distribution", [stats.norm(5, 2), stats.expon(), stats.gamma(2), stats.lognorm(0.7)])
def test_deciles_give_the_mean_and_not_the_median(distribution):
    quantiles = distribution.ppf(DECILES)[:, None]
    assert mean_of_quantiles(DECILES, quantiles) == pytest.approx(distribution.mean(), rel=0.02)


def test_a_wild_outermost_quantile_does_not_move_the_mean():
    probabilities = np.array([0.01, 0.05, 0.5, 0.95, 0.99])
    assert mean_of_quantiles(probabilities, np.array([[0.0], [1], [2], [3], [500]])) == pytest.approx(2)


@needs_the_extra
@pytest.mark.parametrize("horizon", [6, 70])
@pytest.mark.filterwarnings("ignore:We recommend")
def test_it_gives_the_librarys_quantiles_of_the_context_with_its_gaps(horizon):
    import torch
    from chronos import BaseChronosPipeline

    y = seasonal(150, sd=5)
    y[130:133] = np.nan
    library = BaseChronosPipeline.from_pretrained(TINY, device_map="cpu")
    expected = np.sort(library.predict(torch.tensor(y[-100:]), horizon)[0].numpy(), axis=0)

    (prediction,) = predict(TINY, [History(y, horizon)], context=100)

    np.testing.assert_allclose(prediction.quantiles, expected[np.isin(DECILES, PROBABILITIES)], rtol=1e-4)
    np.testing.assert_allclose(prediction.mean, mean_of_quantiles(DECILES, expected), rtol=1e-4)


@needs_the_extra
def test_chronos_2_gets_drivers_and_holidays_as_the_library_takes_them(small_chronos_2):
    from chronos import BaseChronosPipeline

    y = seasonal(60)
    price = noise(66, seed=1)
    visits = noise(60, seed=2)
    days = np.arange(66)
    holidays = np.array([10, 40, 62])
    flag = np.isin(days, holidays).astype(float)
    task = {
        "target": y,
        "past_covariates": {"price": price[:60], "visits": visits, "holiday": flag[:60]},
        "future_covariates": {"price": price[60:], "holiday": flag[60:]},
    }
    library = BaseChronosPipeline.from_pretrained(small_chronos_2, device_map="cpu")
    expected = np.sort(library.predict([task], 6)[0][0].numpy(), axis=0)[np.isin(DECILES, PROBABILITIES)]
    data = replace(
        with_drivers(y, 6, {"price": price, "never varied": 1.0 * (days > 62)}, {"visits": visits}),
        frequency=frequency_named("daily"),
        covariates=Covariates(days * DAY, SpecialDays(holidays, holidays, holidays), None),
    )

    prediction, without = predict(small_chronos_2, [data, History(y, 6)])

    np.testing.assert_allclose(prediction.quantiles, expected, rtol=1e-4)
    assert not np.allclose(without.quantiles, expected, rtol=1e-3)


@needs_the_extra
def test_bolt_ignores_drivers():
    y = seasonal(60)
    (prediction,) = predict(TINY, [with_drivers(y, 6, {"price": noise(66)})])
    np.testing.assert_equal(prediction.mean, predict(TINY, [History(y, 6)])[0].mean)


@needs_the_extra
def test_a_result_does_not_depend_on_the_batch(small_chronos_2):
    histories = []
    for number in range(20):
        y = (1 + number) * seasonal(30 + 7 * number, seed=number)
        horizon = 24 if number % 2 else 4
        histories.append(History(y, 4))
        histories.append(with_drivers(y, horizon, {"price": noise(len(y) + horizon)}))
    for checkpoint in (TINY, small_chronos_2):
        for data, together in zip(histories, predict(checkpoint, histories), strict=True):
            (alone,) = predict(checkpoint, [data])
            rounding = 1e-4 * np.ptp(alone.quantiles)
            np.testing.assert_allclose(together.quantiles, alone.quantiles, atol=rounding, rtol=0)


@needs_the_extra
def test_a_huge_level_and_a_constant_are_kept():
    y = seasonal(60)
    plain, raised, constant = predict(TINY, [History(y, 6), History(y + 1e12, 6), History(np.full(60, 7.0), 6)])
    assert raised.mean - 1e12 == pytest.approx(plain.mean, abs=0.01)
    assert constant.mean == pytest.approx(7)


@needs_the_extra
def test_a_folder_without_a_checkpoint_is_a_failure_of_each_series(tmp_path):
    failures = predict(str(tmp_path), [History(seasonal(30), 6), History(seasonal(40), 6)])
    assert [f"the checkpoint {tmp_path} cannot be loaded" in str(failure) for failure in failures] == [True, True]


@needs_the_extra
def test_a_run_forecasts_from_a_folder_that_it_loads_once(project):
    load(TINY).pipeline.model.save_pretrained(project.folder / "weights")
    load.cache_clear()
    project.settings["models"] = {"chronos": {"checkpoint": "weights"}}
    project.dataset(panel(2, 96), models="chronos").run()

    assert load.cache_info().misses == 1
    assert set(project.export("fits").status) == {"ok"}
    assert project.export().forecast.to_numpy() == pytest.approx(np.tile(cycle(102)[96:], 2), abs=8)
