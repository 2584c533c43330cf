import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.arima_process import arma_acovf, arma_generate_sample
from statsmodels.tsa.statespace.sarimax import SARIMAX
from statsmodels.tsa.stattools import acf, adfuller, pacf
from statsmodels.tsa.stattools import kpss as statsmodels_kpss
from support.project import cycle, noise

from batchfc.models.arima import Arima
from batchfc.models.history import CannotFit, History
from batchfc.models.support.sarima import Sarima, Terms
from batchfc.models.support.stationarity import kpss

R_CASES = [
    "lh_ar3",
    "lh_ma2",
    "nile_arima011",
    "wwwusage_arima111",
    "wwwusage_arima110_drift",
    "usaccdeaths_airline",
    "presidents_ar1_missing",
]


def simulate(ar, ma, n, seed=0):
    ar_polynomial = [1, *(-coefficient for coefficient in ar)]
    return arma_generate_sample(ar_polynomial, [1, *ma], n, distrvs=np.random.default_rng(seed).standard_normal)


@pytest.mark.parametrize("name", R_CASES)
def test_estimates_and_forecasts_agree_with_r(from_r, name):
    case = from_r["arima"][name]
    y = np.array(from_r["series"][case["series"]], dtype=float)
    if np.isnan(y[0]):
        y = y[1:]
    data = History(y, 6, case["season"])
    expected = list(case["coefficients"].values())
    model = Arima(
        order=case["order"],
        seasonal_order=case["seasonal_order"],
        constant=bool({"intercept", "drift"} & case["coefficients"].keys()),
    )
    state = model.fit(data, None)
    mean, sd, _ = model.predict(state, data)
    assert state["coefficients"][: len(expected)] == pytest.approx(expected, rel=2e-3, abs=2e-3)
    assert state["loglik"] == pytest.approx(case["loglik"], abs=0.005)
    assert state["sigma2"] == pytest.approx(case["sigma2"], rel=1e-3)
    assert mean == pytest.approx(case["forecast"], rel=3e-4)
    assert sd == pytest.approx(case["forecast_se"], rel=5e-3)
    errors = [error for _name, _estimate, error in model.explain(state, data)["estimates"]]
    assert errors == pytest.approx(list(case["coefficient_se"].values()), rel=0.01)


@pytest.mark.parametrize("gaps", [[], [3, 17, 18, 30]])
def test_likelihood_is_that_of_the_dense_gaussian(gaps):
    y = noise(45)
    y[gaps] = np.nan
    seen = ~np.isnan(y)
    series = Sarima(History(y, 1, 4), d=0, seasonal_d=0, season=4)
    coefficients = np.array([0.5, -0.3, 0.4, 0.6, -0.7, series.starting_mean(constant=False)])
    state = series.evaluate(Terms(2, 1, 1, 1), False, coefficients)
    ar = np.convolve([1, -0.5, 0.3], [1, 0, 0, 0, -0.6])
    ma = np.convolve([1, 0.4], [1, 0, 0, 0, -0.7])
    covariance = scipy.linalg.toeplitz(arma_acovf(ar, ma, 45, state["sigma2"]))[np.ix_(seen, seen)]
    assert state["loglik"] == pytest.approx(scipy.stats.multivariate_normal(cov=covariance).logpdf(y[seen]), rel=1e-8)


@pytest.mark.parametrize(("ar", "ma"), [([], []), ([0.7], []), ([], [-0.95]), ([0.9], [-0.3]), ([0.5, -0.3], [0.8])])
def test_small_orders_filter_and_forecast_as_statsmodels_does(ar, ma):
    y = noise(45)
    series = Sarima(History(y, 4), d=0, seasonal_d=0, season=1)
    coefficients = np.array([*ar, *ma, series.starting_mean(constant=False)])
    state = series.evaluate(Terms(len(ar), len(ma), 0, 0), False, coefficients)
    theirs = SARIMAX(y, order=(len(ar), 0, len(ma))).filter([*ar, *ma, state["sigma2"]])
    assert state["loglik"] == pytest.approx(theirs.llf, rel=1e-7)
    assert series.forecast(state).mean == pytest.approx(theirs.forecast(4), abs=1e-6)


def test_differenced_forecast_across_gaps_agrees_with_statsmodels():
    y = cycle(70) + np.cumsum(noise(70))
    y[[20, 41, 42, 66]] = np.nan
    model = Arima(order=(1, 1, 0), seasonal_order=(0, 1, 1))
    data = History(y, 14, 12)
    state = model.fit(data, None)
    oracle = SARIMAX(y, order=(1, 1, 0), seasonal_order=(0, 1, 1, 12), use_exact_diffuse=True)
    expected = oracle.filter([*state["coefficients"][:2], state["sigma2"]]).get_forecast(14)
    mean, sd, _ = model.predict(state, data)
    assert mean == pytest.approx(expected.predicted_mean, rel=1e-5)
    assert sd == pytest.approx(expected.se_mean, rel=1e-4)


@pytest.mark.filterwarnings("ignore")
def test_kpss_agrees_with_statsmodels():
    y = np.cumsum(noise(150))
    assert kpss(y) == pytest.approx(statsmodels_kpss(y, nlags=2, result_object=False)[0])


@pytest.mark.filterwarnings("ignore")
def test_diagnostics_agree_with_statsmodels_and_show_the_test_that_chose_the_differencing():
    y = simulate([0.6], [0.4], 120)
    data = History(y, 1)
    model = Arima(order=(1, 0, 0))
    state = model.fit(data, None)
    shown = model.explain(state, data)
    assert shown["correlogram"]["acf"] == pytest.approx(acf(y, nlags=12)[1:])
    assert shown["correlogram"]["pacf"] == pytest.approx(pacf(y, nlags=12, method="ldb")[1:])
    theirs = acorr_ljungbox(Sarima.of(state, data).residuals(state), lags=[10], model_df=1)
    assert shown["ljung_box"] == pytest.approx((10, *theirs.iloc[0]))
    statistic, *_, limits = statsmodels_kpss(y, nlags=2, result_object=False)
    assert shown["stationarity"][0][1:] == pytest.approx([statistic, limits["5%"]])
    by_adf = Arima(search="box-jenkins").explain(state, data)
    assert by_adf["stationarity"][0][1:] == pytest.approx(adfuller(y, result_object=False)[:2])


@pytest.mark.parametrize("search", ["stepwise", "box-jenkins"])
def test_a_search_finds_the_order_that_made_the_series(search):
    state = Arima(search=search, criterion="bic", log=False).fit(History(simulate([0.3, -0.6], [], 400), 1), None)
    assert state["order"] == [2, 0, 0]


def test_box_jenkins_goes_on_while_the_residuals_are_not_white():
    searches = (
        Arima(search="box-jenkins", criterion="bic").fit(History(simulate([], [0.2, 0.2, 0.3], 90, seed), 1), None)
        for seed in range(30)
    )
    state = next(s for s in searches if s["candidates"][0]["ljung_box_p"] < 0.05)
    *passed_over, chosen = [candidate for candidate in state["candidates"] if "ljung_box_p" in candidate]
    assert all(candidate["ljung_box_p"] < 0.05 for candidate in passed_over)
    assert chosen["ljung_box_p"] >= 0.05
    assert chosen["model"] == "ARIMA({},{},{})".format(*state["order"])


def test_a_warm_fit_keeps_the_order():
    first = Arima().fit(History(simulate([0.8], [], 200), 1), None)
    assert Arima().fit(History(np.cumsum(noise(200)), 1), first)["order"] == first["order"]


def test_a_seasonal_order_needs_two_seasons():
    with pytest.raises(CannotFit, match="two whole seasons"):
        Arima(seasonal_order=(0, 1, 1)).fit(History(cycle(15), 1, 12), None)
