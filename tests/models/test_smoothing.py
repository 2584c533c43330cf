import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.seasonal import seasonal_decompose
from support.project import cycle, noise, seasonal

from batchfc.models import kernels
from batchfc.models.ces import Ces
from batchfc.models.ets import Ets
from batchfc.models.history import History
from batchfc.models.intermittent import Intermittent
from batchfc.models.naive import Drift
from batchfc.models.theta import Theta

FORMS = ["A,N,N", "A,A,N", "A,Ad,N", "A,A,A", "M,A,M", "M,Ad,M"]
WORDS = {"N": "none", "A": "additive", "M": "multiplicative"}


def history_of(from_r, case, horizon):
    return History(np.array(from_r["series"][case["series"]], dtype=float), horizon, case["season"])


def codes(form):
    return np.array(["NAM".index(part[0]) for part in form.split(",")])


@pytest.mark.parametrize("form", FORMS)
def test_ets_recursions_agree_with_r_at_its_parameters(from_r, form):
    case = from_r["ets"][f"ETS({form})"]
    y = history_of(from_r, case, 6).y
    given = case["parameters"]
    first = case["initial_states"]
    # R lists the seasonal states newest first.
    seasonal_states = [value for name, value in first.items() if name.startswith("s")]
    indices = np.array(seasonal_states[::-1] or [0.0])
    alpha = given["alpha"]
    beta_share = given.get("beta", 0) / alpha
    gamma_share = given.get("gamma", 0) / (1 - alpha)
    x = np.array([alpha, beta_share, gamma_share, given.get("phi", 1), first["l"], first.get("b", 0)])

    problem = kernels.ets.EtsProblem(y, codes(form), indices, np.zeros(len(indices) + 3))
    cost = kernels.ets.run(x, problem, np.zeros(len(y)))
    mean, _variance = kernels.ets.project(y, codes(form), indices, x, len(y), 6)

    assert -len(y) / 2 * np.log(cost) == pytest.approx(case["loglik"], rel=1e-8)
    assert mean == pytest.approx(case["forecast_zero_error"], rel=1e-8)


@pytest.mark.parametrize("form", FORMS)
def test_ets_fits_at_least_as_well_as_r(from_r, form):
    case = from_r["ets"][f"ETS({form})"]
    error, trend, season = form.split(",")
    model = Ets(
        error=WORDS[error], trend=WORDS[trend[0]], damped="d" in trend, season=WORDS[season], seasonal_start="optimal"
    )
    (fit,) = model.fit(history_of(from_r, case, 1), None)["forms"]
    assert fit["loglik"] >= case["loglik"] - 1e-3


@pytest.mark.parametrize(("trend", "form", "slope"), [("add", "A,A,N", 1.0), ("mul", "A,M,N", 1.02)])
def test_damped_trends_and_variances_agree_with_statsmodels(trend, form, slope):
    y = 50 * 1.02 ** np.arange(40) + noise(40)
    oracle = ETSModel(pd.Series(y), trend=trend, damped_trend=True).smooth([0.4, 0.1, 0.9, 49, slope])
    x = np.array([0.4, 0.25, 0, 0.9, 49, slope])
    mean, variance = kernels.ets.project(y, codes(form), np.zeros(1), x, 40, 5)
    assert mean == pytest.approx(oracle.forecast(5).to_numpy())
    if trend == "add":
        assert variance == pytest.approx(oracle.get_prediction(40, 44).forecast_variance)


@pytest.mark.parametrize("name", ["nile_theta", "ukgas_theta"])
def test_classical_theta_agrees_with_r(from_r, name):
    case = from_r["theta"][name]
    model = Theta(season_memory=1)
    data = history_of(from_r, case, 6)
    state = model.fit(data, None)
    assert (state["alpha"], state["drift"]) == pytest.approx((case["alpha"], case["drift"]), rel=2e-3)
    assert model.predict(state, data).mean == pytest.approx(case["forecast"], rel=5e-4)


@pytest.mark.parametrize(("season", "kind"), [(12, "additive"), (7, "multiplicative")])
def test_seasonal_indices_agree_with_statsmodels(season, kind):
    y = cycle(61, season) + noise(61, 3) + np.arange(61)
    expected = seasonal_decompose(y, kind, period=season).seasonal[:season]
    assert kernels.seasons.seasonal_indices(y, season, kind == "multiplicative", 1.0) == pytest.approx(expected)


def test_ces_follows_its_matrix_form():
    y = 1 + noise(30, 0.1)
    real = 1.4
    imaginary = 1.02
    path = np.zeros(4)
    kernels.ces.run(np.array([real, imaginary, 1.0]), kernels.ces.CesProblem(y, path), np.zeros(30))
    transition = np.array([[1, imaginary - 1], [1, 1 - real]])
    gain = np.array([real - imaginary, real + imaginary])
    state = np.array([1, 1 / real])
    for value in y:
        state = transition @ state + gain * (value - state[0])
    assert path == pytest.approx([(np.linalg.matrix_power(transition, h) @ state)[0] for h in range(4)])


@pytest.mark.parametrize("model", [Ets(), Theta(), Ces()], ids=lambda model: type(model).__name__)
def test_a_gap_does_not_shift_the_season(model):
    y = seasonal(66)
    y[[5, 30, 31, 32, 60]] = np.nan
    data = History(y, 12, 12)
    assert model.predict(model.fit(data, None), data).mean == pytest.approx(cycle(78)[66:], abs=3.5)


def test_croston_agrees_with_r_and_sba_corrects_it(from_r):
    data = History(np.array(from_r["croston"]["y"], dtype=float), 1)
    for method, factor in (("croston", 1), ("sba", 0.95)):
        model = Intermittent(method=method, alpha=0.1)
        assert model.predict(model.fit(data, None), data).mean[0] == pytest.approx(
            factor * from_r["croston"]["forecast"]
        )


@pytest.mark.parametrize("method", ["tsb", "aggregation", "combined"])
def test_a_steady_demand_gets_its_rate_and_a_dead_item_fades(method):
    model = Intermittent(method=method, alpha=0.05)

    def rate(y):
        data = History(y, 1)
        return model.predict(model.fit(data, None), data).mean[0]

    steady = np.tile([0, 0, 6.0], 30)
    assert rate(steady) == pytest.approx(2, rel=0.07)
    assert rate(np.concatenate([steady, np.zeros(60)])) < 0.5


def test_drift_is_the_random_walk_of_statsmodels():
    data = History(np.cumsum(2 + noise(30)), 4)
    expected = ARIMA(data.y, order=(0, 1, 0), trend="t").fit().forecast(4)
    assert Drift().predict(Drift().fit(data, None), data).mean == pytest.approx(expected, rel=1e-5)
