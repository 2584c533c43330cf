"""The boosted trees: their features against plain loops, and what they learn against the truth."""

import numpy as np
import pytest
from scipy import optimize, stats

from batchfc.models.boosted import Boosted, TrainedTrees
from batchfc.models.boosted.day_ahead import PENALTY, _robust_ridge
from batchfc.models.boosted.features import Featuriser
from batchfc.models.boosted.table import Examples
from batchfc.models.history import CannotFit, Covariates, Drivers, History, SpecialDays
from batchfc.periods.frequency import DAILY, HOURLY, WEEKLY

QUICK = Boosted(examples=8000, trees=75)


def history(y, horizon, frequency=DAILY, known=None, past=None):
    drivers = Drivers(known or {}, past or {}, np.zeros(len(y) + horizon))
    return History(y, horizon, frequency.season, frequency=frequency, drivers=drivers)


def features_at(histories, series, length, step):
    """From the origin at which this series had `length` values."""
    featuriser = Featuriser(histories)
    origin = featuriser.table.last - len(histories[series].y) + length
    examples = Examples(np.array([series]), np.array([origin]), np.array([step]))
    (scale,) = featuriser.scale(examples)
    return scale, {name: values[0] for name, values in featuriser.features(examples, np.array([scale])).items()}


def test_features_are_what_their_names_say():
    y = np.random.default_rng(0).gamma(5, 10, 500)
    y[395] = np.nan
    scale, found = features_at([history(y[:100], 10), history(y, 10)], series=1, length=400, step=9)
    same_weekday = [y[408 - 7 * weeks] for weeks in range(2, 10)]
    assert found["lag 1"] * scale == pytest.approx(y[398])
    assert found["mean of 14"] * scale == pytest.approx(np.nanmean(y[386:400]))
    assert found["7 latest"] * scale == pytest.approx(same_weekday[0])
    assert found["7 median"] * scale == pytest.approx(np.median(same_weekday))
    assert found["last year as it was"] * scale == pytest.approx(y[408 - 364])


@pytest.mark.parametrize("frequency", [HOURLY, DAILY, WEEKLY], ids=str)
@pytest.mark.parametrize("step", [1, 7, 60, 400])
def test_no_feature_sees_past_its_origin(frequency, step):
    y, price, visits = np.random.default_rng(1).gamma(5, 10, (3, 1200))
    known = {"price": price, "promo": (price > 60).astype(float)}
    whole = history(y, 0, frequency, known, {"visits": visits})
    cut = history(y[:800], 400, frequency, known, {"visits": visits[:800]})
    np.testing.assert_equal(features_at([whole], 0, 800, step), features_at([cut], 0, 800, step))


def test_it_learns_a_promotion_and_the_quantiles_of_the_noise_for_series_of_any_size():
    random = np.random.default_rng(2)
    noise = stats.lognorm(0.4)
    histories = []
    truths = []
    for size in np.geomspace(1, 1e6, 15):
        promo = (random.random(414) < 0.25).astype(float)
        typical = size * (1 + 2 * promo) * (1 + 0.5 * (np.arange(414) % 7 == 5))
        histories.append(history(typical[:400] * noise.rvs(400, random_state=random), 14, known={"promo": promo}))
        truths.append(typical[400:])
    predictions = QUICK.predict_batch(histories, [{}] * len(histories))

    means = np.array([prediction.mean / truth for prediction, truth in zip(predictions, truths, strict=True)])
    quantiles = np.array([prediction.quantiles / truth for prediction, truth in zip(predictions, truths, strict=True)])
    assert means.mean() == pytest.approx(noise.mean(), rel=0.04)
    assert means.std() < noise.std() / 3
    assert quantiles.mean(axis=(0, 2)) == pytest.approx(noise.ppf([0.1, 0.5, 0.9]), rel=0.08)


def test_its_mean_does_not_lean_low_on_rare_sales():
    sales = np.random.default_rng(3).poisson(0.2, (30, 300)).astype(float)
    predictions = QUICK.predict_batch([history(y, 7) for y in sales], [{}] * 30)
    assert np.mean([prediction.mean for prediction in predictions]) == pytest.approx(0.2, rel=0.15)
    assert np.mean([prediction.quantiles[1] for prediction in predictions]) < 0.02


def test_it_sits_out_a_dataset_that_is_too_small():
    with pytest.raises(CannotFit, match="needs 200 observations"):
        QUICK.train([history(np.arange(1.0, 150), 7)], 7, seed=0)


def test_a_smooth_series_goes_on_from_its_last_value():
    random = np.random.default_rng(4)
    walks = 100 * np.exp(random.normal(0, 0.03, (30, 200)).cumsum(axis=1))
    predictions = QUICK.predict_batch([history(y, 4, WEEKLY) for y in walks], [{}] * 30)
    first_steps = np.array([prediction.quantiles[1, 0] for prediction in predictions])
    usual_change = np.abs(walks[:, 1:] / walks[:, :-1] - 1).mean()
    assert np.abs(first_steps / walks[:, -1] - 1).mean() < usual_change / 3


def test_the_robust_ridge_minimises_a_penalised_huber_loss():
    random = np.random.default_rng(5)
    design = random.normal(size=(2000, 3))
    target = design @ [1, -2, 0.5] + random.standard_cauchy(2000) * 0.1
    found = _robust_ridge(design, target)
    residuals = np.abs(target - design @ found)
    knee = np.median(residuals)
    penalty = PENALTY * np.minimum(knee / residuals, 1).sum()

    def loss(coefficients):
        size = np.abs(target - design @ coefficients)
        return np.where(size < knee, size**2, 2 * knee * size - knee**2).sum() + penalty * coefficients @ coefficients

    assert found == pytest.approx(optimize.minimize(loss, np.zeros(3)).x, abs=0.002)


def hourly(y, load, length):
    nothing = np.empty(0, dtype=int)
    covariates = Covariates(3600 * np.arange(length + 24), SpecialDays(nothing, nothing, nothing), None)
    drivers = Drivers({"load": load[: length + 24]}, {}, np.zeros(length + 24))
    return History(y[:length], 24, 24, frequency=HOURLY, drivers=drivers, covariates=covariates)


def test_a_price_that_follows_its_load_is_forecast_better_with_the_day_ahead_regression():
    random = np.random.default_rng(6)
    days = 260
    level = 100 + random.normal(0, 0.3, days).cumsum().repeat(24)
    load = 10 * random.normal(size=days).repeat(24) + 5 * random.normal(size=24 * days)
    price = level + load + random.normal(0, 0.5, 24 * days)
    trained = QUICK.train([hourly(price, load, 24 * 240)], 24, seed=0)
    assert trained.share_of_regression >= 0.5

    def error():
        ahead = QUICK.condense([hourly(price, load, 24 * day) for day in range(240, days)])
        medians = np.concatenate([prediction.quantiles[1] for prediction in trained.predict_batch(ahead, [])])
        return np.abs(medians - price[24 * 240 :]).mean()

    def at_noon(model):
        (prediction,) = model.predict_batch(QUICK.condense([noon]), [])
        return prediction.mean.tolist()

    noon = hourly(price, load, 24 * 241 + 12)
    moved = trained.for_origin(noon.covariates.wall[len(noon.y) - 1], lambda: [noon], seed=0)
    assert at_noon(moved) != at_noon(trained) and at_noon(TrainedTrees.unpack(moved.pack())) == at_noon(moved)
    assert trained.for_origin(3600 * 47, list, seed=0) is trained

    with_regression = error()
    trained.regression = None
    assert with_regression < 0.8 * error()
