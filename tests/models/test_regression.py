import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import Ridge as SklearnRidge
from statsmodels.tsa.ar_model import AutoReg
from support.project import noise

from batchfc.models import KINDS
from batchfc.models.anfis import Rules
from batchfc.models.history import Drivers, History
from batchfc.models.support import random_forest
from batchfc.models.support.damping import CV_GRID, RidgePath
from batchfc.periods.frequency import YEARLY


def path_of(case):
    x = np.array(list(case["X"].values())).T
    y = np.array(case["y"])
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
    correlations = np.corrcoef(path.z.T)
    k = path.choose("vif")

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
        squares = 0
        for start in range(20, 60, 8):
            fit = SklearnRidge(k * start).fit(z[:start], y[:start])
            fold = slice(start, start + 8)
            squares += ((fit.predict(z[fold]) - y[fold]) ** 2).sum()
        return squares

    assert RidgePath(z, y).choose("cv") == min(CV_GRID, key=error)


def test_ols_is_an_autoregression():
    y = 50 + np.convolve(noise(90), [1, 0.7, 0.4], "same")
    model = KINDS["ols"](lags=3)
    mean, sd, _ = model.predict(model.fit(History(y, 5), None), History(y, 5))
    expected = AutoReg(y, 3).fit().get_prediction(90, 94)
    assert mean == pytest.approx(expected.predicted_mean)
    assert sd == pytest.approx(expected.se_mean * np.sqrt(87 / 83))


def test_constant_and_collinear_drivers_are_left_out():
    x = noise(61)
    known = {"x": x, "twice": 2 * x, "same": np.ones(61)}
    data = History(10 + 3 * x[:60] + noise(60, 0.01, 1), 1, drivers=Drivers(known, {}, np.zeros(61)))
    model = KINDS["ols"](lags=1)
    state = model.fit(data, None)
    assert list(state["vif"]) == ["lag 1", "x"]
    assert model.predict(state, data).mean[0] == pytest.approx(10 + 3 * x[60], abs=0.05)


def test_the_anfis_gradient_is_the_numerical_one():
    x = np.column_stack([noise(80).reshape(40, 2), np.ones(40)])
    y = noise(40, seed=1)
    premises = noise(8, 0.5, 2)

    def rules(premises):
        return Rules(premises.reshape(2, 2, 2), np.arange(2), x)

    fit = rules(premises).learn(y, np.zeros(3), 0.01)

    def error(premises):
        fitted = (rules(premises).strengths * fit.outputs).sum(axis=1)
        return np.mean((fitted - y) ** 2)

    assert fit.gradient().ravel() == pytest.approx(approx_fprime(premises, error), abs=1e-5)


def logistic_map(n):
    y = [0.3]
    while len(y) < n:
        y.append(3.9 * y[-1] * (1 - y[-1]))
    return np.array(y)


@pytest.mark.parametrize(
    "model",
    [
        KINDS["anfis"](lags=1, difference=False, rule_damping=1e-4),
        KINDS["kernel_ridge"](lags=1, difference=False, width=1, damping=1e-4),
    ],
    ids=["anfis", "kernel"],
)
def test_nonlinear_models_learn_the_logistic_map(model):
    y = logistic_map(200)
    state = model.fit(History(y[:180], 1), None)
    forecasts = [model.predict(state, History(y[:n], 1)).mean[0] for n in range(180, 200)]
    assert forecasts == pytest.approx(y[180:], abs=0.04)


def test_moving_the_memberships_lowers_the_error_of_anfis():
    state = KINDS["anfis"](lags=1, difference=False, rule_damping=1e-4).fit(History(logistic_map(180), 1), None)
    assert state["rmse"] < state["rmse_before"]


def test_kernel_ridge_is_the_mean_of_a_gaussian_process():
    # The two agree when the penalty is the process's noise variance.
    y = logistic_map(80) + noise(80, 0.02)
    width = 0.8
    damping = 0.01
    model = KINDS["kernel_ridge"](lags=2, difference=False, width=width, damping=damping)
    data = History(y, 3)

    x = np.column_stack([y[1:-1], y[:-2]])
    target = y[2:]
    length_scale = width * np.sqrt(2)
    kernel = RBF(length_scale * x.std(axis=0))
    process = GaussianProcessRegressor(kernel, alpha=damping * len(x) / length_scale**2, optimizer=None)
    process.fit(x, target - target.mean())
    extended = list(y)
    for _ in range(3):
        extended.append(target.mean() + process.predict([[extended[-1], extended[-2]]]).item())

    assert model.predict(model.fit(data, None), data).mean == pytest.approx(extended[-3:], rel=1e-8)


def test_a_wide_kernel_gives_the_linear_ridge_of_the_same_damping():
    y = 50 + np.convolve(noise(90), [1, 0.7, 0.4], "same")
    model = KINDS["kernel_ridge"](lags=2, difference=False, width=300, damping=0.5)
    data = History(y, 1)

    x = np.column_stack([y[1:-1], y[:-2]])
    spreads = x.std(axis=0)
    linear = SklearnRidge(0.5 * len(x)).fit(x / spreads, y[2:])
    expected = linear.predict([[y[-1], y[-2]] / spreads])

    assert model.predict(model.fit(data, None), data).mean == pytest.approx(expected, abs=1e-3)


def test_the_forest_is_scikit_learns():
    x = noise(600).reshape(-1, 5)
    y = x[:, 0] * x[:, 1] + noise(120, 0.3, 1)
    ours = random_forest.RandomForest(trees=8, min_leaf=3, seed=7).fit(x[:90], y[:90])
    theirs = RandomForestRegressor(8, min_samples_leaf=3, random_state=7).fit(x[:90], y[:90])
    assert ours.predict(x[90:]) == pytest.approx(theirs.predict(x[90:]))
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_)


def test_forests_are_kept_while_they_have_room_and_only_for_the_same_data(monkeypatch):
    x = noise(80).reshape(-1, 2)

    def grown(seed, y=x[:, 0]):
        return random_forest.grown(random_forest.RandomForest(2, 2, seed), x, y)

    first = [grown(seed) for seed in range(20)]
    assert all(grown(seed) is forest for seed, forest in enumerate(first))
    assert grown(0, -x[:, 0]).predict(x) == pytest.approx(-first[0].predict(x))
    monkeypatch.setattr(random_forest, "MAX_NODES_KEPT", 0)
    grown(1)
    assert grown(0) is not first[0]
    assert grown(0).predict(x).tolist() == first[0].predict(x).tolist()


def test_the_forest_finds_the_useful_lag_and_keeps_it_when_warm():
    y = np.tile(noise(7, 10), 15) + noise(105, 0.1, 1)
    model = KINDS["forest"](features=1, trees=20, lags=9)
    state = model.fit(History(y, 1), None)
    assert state["features"] == ["lag 7"]
    assert model.fit(History(noise(105), 1), state)["features"] == ["lag 7"]


def test_the_forest_is_grown_once_for_a_fit_though_the_window_moves_on(monkeypatch):
    y = 100 + noise(70, 5)
    model = KINDS["forest"](trees=3, lags=3)
    state = model.fit(History(y[:60], 2), None)
    model.predict(state, History(y[:60], 2))
    later = History(y[5:65], 2, start=5)
    with monkeypatch.context() as patched:
        patched.delattr(random_forest.RandomForest, "fit")
        with_kept_trees = model.predict(state, later).mean
    monkeypatch.setattr(random_forest, "_kept", {})
    assert model.predict(state, later).mean.tolist() == with_kept_trees.tolist()


def test_the_forest_leaves_the_range_that_it_saw():
    data = History(5e9 + 4e7 * np.arange(60) + noise(60, 1e6), 6)
    model = KINDS["forest"](trees=20)
    assert model.predict(model.fit(data, None), data).mean == pytest.approx(5e9 + 4e7 * np.arange(60, 66), rel=0.002)


@pytest.mark.parametrize("kind", ["pooled_ridge", "pooled_forest"])
def test_a_global_model_teaches_a_short_series_what_the_long_ones_show(kind):
    growth = 1.1 ** np.arange(30)
    histories = [History(size * growth * (1 + noise(30, 0.005, size)), 4, frequency=YEARLY) for size in range(1, 31)]
    short = History(1e6 * growth[:7], 4, frequency=YEARLY)
    model = KINDS[kind]()
    (prediction,) = model.train(histories, 4, seed=0).predict_batch(model.condense([short]), [{}])
    assert prediction.mean == pytest.approx(1e6 * growth[7:11], rel=0.03)
