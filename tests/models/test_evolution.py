import numpy as np
import pytest
from scipy.optimize import minimize
from statsmodels.tsa.arima.model import ARIMA
from support.project import noise, seasonal

from batchfc.models import kernels
from batchfc.models.arima import Arima
from batchfc.models.arima_ga import ArimaGa, gene_bits
from batchfc.models.history import History

Y = 100 + np.cumsum(np.convolve(noise(60), [1, 0.8, 0.4, 0.2], "same"))
SHAPE = {"order": (1, 1, 1), "constant": False}
VARIANTS = [{}, {"replacement": "overlapping"}, {"optimizer": "differential_evolution"}]


def mape_by_statsmodels(coefficients):
    errors = ARIMA(np.diff(Y), order=(1, 0, 1), trend="n").filter([*coefficients, 1]).resid
    return 100 * np.mean(np.abs(errors / Y[1:]))


@pytest.mark.parametrize(("lower", "upper", "precision"), [(-1, 1, 0.001), (0, 1.023, 0.001), (-2, 2, 0.5)])
def test_a_gene_has_the_fewest_bits_that_reach_the_precision(lower, upper, precision):
    n = gene_bits(lower, upper, precision)
    assert (upper - lower) / (2**n - 1) <= precision * (1 + 1e-12) < (upper - lower) / (2 ** (n - 1) - 1)
    decoded = np.zeros(2)
    extreme_genes = np.array([0, 2**n - 1])
    bounds = np.array([[lower, lower], [upper, upper]], dtype=float)
    kernels.evolution.decode(extreme_genes, np.array([n, n]), bounds, decoded)
    assert decoded == pytest.approx([lower, upper])


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_it_reaches_the_least_mape(options):
    state = ArimaGa(**SHAPE, **options).fit(History(Y, 1, seed=3), None)
    likeliest = Arima(**SHAPE).fit(History(Y, 1), None)["coefficients"][:2]
    assert state["error"] == pytest.approx(mape_by_statsmodels(state["coefficients"][:2]), rel=1e-6)
    assert state["error"] <= mape_by_statsmodels(likeliest)
    assert state["error"] <= 1.002 * minimize(mape_by_statsmodels, likeliest, method="Nelder-Mead").fun
    assert (np.diff([error for _, error in state["convergence"]]) <= 0).all()


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_both_stopping_rules_and_the_seed(options):
    def fit(seed=0, **rule):
        return ArimaGa(**SHAPE, **options, **rule, population=6).fit(History(Y, 1, seed=seed), None)

    assert fit(generations=7)["generations"] == 7
    target = 1.02 * fit()["error"]
    stopped = fit(target_mape=target)
    assert stopped["generations"] < 200
    assert stopped["error"] <= target
    assert fit(generations=2) == fit(generations=2) != fit(1, generations=2)


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_explosive_genes_and_zero_actuals_give_no_nonsense(options):
    y = np.maximum(5 + noise(80, 4), 0)
    model = ArimaGa(order=(2, 0, 2), gene_bounds=(-3, 3), **options)
    data = History(y, 40)
    state = model.fit(data, None)
    assert state["measure"] == "WAPE"
    ar_1, ar_2, *_ = state["coefficients"]
    assert np.abs(np.roots([1, -ar_1, -ar_2])).max() < 1
    assert model.predict(state, data).mean == pytest.approx(np.full(40, y.mean()), abs=5)


def test_without_an_order_it_takes_the_one_that_arima_finds():
    data = History(seasonal(72), 1, 12)
    evolved = ArimaGa().fit(data, None)
    likeliest = Arima().fit(data, None)
    assert (evolved["order"], evolved["seasonal_order"]) == (likeliest["order"], likeliest["seasonal_order"])
    assert evolved["seasonal_order"][1] == 1
