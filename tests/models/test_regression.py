import json

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.linear_model import Ridge as SklearnRidge
from statsmodels.tsa.ar_model import AutoReg
from support.project import cycle, noise, seasonal

from batchfc.models import KINDS, LocalModel
from batchfc.models.anfis import Rules
from batchfc.models.history import Drivers, History
from batchfc.models.support.damping import CV_GRID, RidgePath


def path_of(case):
    x, y = np.array(list(case["X"].values())).T, np.array(case["y"])
    return RidgePath((x - x.mean(axis=0)) / x.std(axis=0), y - y.mean())


@pytest.mark.parametrize("name", ["longley", "cement"])
def test_ridge_constants_and_vifs_agree_with_r(from_r, name):
    case = from_r["ridge"][name]
    path = path_of(case)
    assert path.choose("hkb") == pytest.approx(case["hkb"], rel=1e-7)
    assert path.vif(0.0) == pytest.approx(list(case["vif"].values()), rel=1e-7)
    assert path.coefficients(case["k"]) == pytest.approx(list(case["coefficients"].values()), rel=1e-7)


def test_vif_damping_is_the_least_that_holds(from_r):
    path = path_of(from_r["ridge"]["longley"])
    correlations, k = np.corrcoef(path.z.T), path.choose("vif")

    def largest_vif(k):
        inverse = np.linalg.inv(correlations + k * np.eye(6))
        return np.diag(inverse @ correlations @ inverse).max()

    assert largest_vif(k * 1.0001) < 5 < largest_vif(k * 0.9999)


def test_hoerl_kennard_reaches_hemmerles_closed_form(from_r):
    path = path_of(from_r["ridge"]["cement"])
    # Hemmerle (1975): the iteration keeps (1 + sqrt(1 - 4e)) / 2 of a component if e = 1 / t^2 is at most 1/4.
    e = path.sigma2 / (path.eigenvalues * path.alpha**2)
    kept = np.where(e <= 0.25, (1 + np.sqrt(np.abs(1 - 4 * e))) / 2, 0)
    assert path.coefficients(path.choose("hoerl-kennard")) == pytest.approx(
        path.vectors @ (kept * path.alpha), rel=1e-6
    )


def test_cross_validation_is_ordered_in_time():
    z = noise(60 * 8).reshape(60, 8)
    y = z[:, 0] + noise(60, 2, seed=1)

    def error(k):
        fits = ((SklearnRidge(k * start).fit(z[:start], y[:start]), start) for start in range(20, 60, 8))
        return sum(((fit.predict(z[start : start + 8]) - y[start : start + 8]) ** 2).sum() for fit, start in fits)

    assert RidgePath(z, y).choose("cv") == min(CV_GRID, key=error)


def test_ols_is_an_autoregression():
    y, model = 50 + np.convolve(noise(90), [1, 0.7, 0.4], "same"), KINDS["ols"](lags=3)
    mean, sd, _ = model.predict(model.fit(History(y, 5), None), History(y, 5))
    expected = AutoReg(y, 3).fit().get_prediction(90, 94)
    assert mean == pytest.approx(expected.predicted_mean)
    assert sd == pytest.approx(expected.se_mean * np.sqrt(87 / 83))


def test_constant_and_collinear_drivers_are_left_out():
    x = noise(61)
    known = {"x": x, "twice": 2 * x, "same": np.ones(61)}
    data, model = (
        History(10 + 3 * x[:60] + noise(60, 0.01, 1), 1, drivers=Drivers(known, {}, np.zeros(61))),
        KINDS["ols"](lags=1),
    )
    state = model.fit(data, None)
    assert list(state["vif"]) == ["lag 1", "x"]
    assert model.predict(state, data).mean[0] == pytest.approx(10 + 3 * x[60], abs=0.05)


def test_the_anfis_gradient_is_the_numerical_one():
    x, y = np.c_[noise(80).reshape(40, 2), np.ones(40)], noise(40, seed=1)
    rules = Rules(noise(8, 0.5, 2).reshape(2, 2, 2), np.arange(2), x).learn(y, np.zeros(3), 0.01)

    def error(premises):
        return np.mean(
            ((Rules(premises.reshape(2, 2, 2), np.arange(2), x).strengths * rules.outputs).sum(axis=1) - y) ** 2
        )

    assert rules.gradient().ravel() == pytest.approx(approx_fprime(rules.premises.ravel(), error), abs=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        KINDS["anfis"](lags=1, difference=False, rule_damping=1e-4),
        KINDS["kernel_ridge"](lags=1, difference=False, width=1, damping=1e-4),
    ],
    ids=["anfis", "kernel"],
)
def test_nonlinear_models_learn_the_logistic_map(model):
    y = [0.3]
    while len(y) < 200:
        y.append(3.9 * y[-1] * (1 - y[-1]))
    state = model.fit(History(np.array(y[:180]), 1), None)
    assert [model.predict(state, History(np.array(y[:n]), 1)).mean[0] for n in range(180, 200)] == pytest.approx(
        y[180:], abs=0.04
    )
    assert state.get("rmse", 0) < state.get("rmse_before", 1)


def test_the_forest_finds_the_useful_lag_and_keeps_it_when_warm():
    y, model = np.tile(noise(7, 10), 15) + noise(105, 0.1, 1), KINDS["forest"](features=1, trees=20, lags=9)
    state = model.fit(History(y, 1), None)
    assert state["features"] == ["lag 7"]
    assert model.fit(History(noise(105), 1), state)["features"] == ["lag 7"]


def test_the_forest_leaves_the_range_that_it_saw():
    data, model = History(5e9 + 4e7 * np.arange(60) + noise(60, 1e6), 6), KINDS["forest"](trees=20)
    assert model.predict(model.fit(data, None), data).mean == pytest.approx(5e9 + 4e7 * np.arange(60, 66), rel=0.002)


@pytest.mark.parametrize(
    "kind",
    [
        kind
        for kind, model in KINDS.items()
        if issubclass(model, LocalModel) and kind not in ("naive", "drift", "intermittent")
    ],
)
def test_a_state_is_plain_json_and_predicts_from_longer_data(kind):
    model, y = KINDS[kind](**({"trees": 20} if kind == "forest" else {})), seasonal(89)
    state = json.loads(json.dumps(model.fit(History(y[:84], 3, 12), None), allow_nan=False))
    assert model.predict(state, History(y[2:], 3, 12, start=2)).mean == pytest.approx(cycle(92)[89:], abs=5)


@pytest.mark.parametrize("kind", ["pooled_ridge", "pooled_forest"])
def test_a_pooled_model_teaches_a_short_series_what_the_long_ones_show(kind):
    histories = [History(size * 1.1 ** np.arange(30) * (1 + noise(30, 0.005, size)), 4) for size in range(1, 31)]
    model = KINDS[kind]()
    trained = model.train(histories, 4, seed=0)
    path = trained.predict_batch([model.tail(History(1e6 * 1.1 ** np.arange(7), 4))], [{}], [])[0].mean
    assert path == pytest.approx(1e6 * 1.1 ** np.arange(7, 11), rel=0.03)
