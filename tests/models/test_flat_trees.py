import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from batchfc.models.support.flat_trees import of_lightgbm, of_scikit_learn


def table(rows, seed, columns_with_gaps):
    random = np.random.default_rng(seed)
    x = np.column_stack([random.normal(size=(rows, 3)), random.integers(-1, 2, rows)]).astype(np.float32)
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 3] + (x[:, 2] > 0.5)
    for column in columns_with_gaps:
        x[random.random(rows) < 0.2, column] = np.nan
    return x, y


@pytest.mark.parametrize("min_leaf", [5, 600], ids=["deep", "a single leaf"])
def test_they_predict_as_lightgbm_does_also_where_it_never_saw_a_gap(min_leaf):
    x, y = table(1000, 0, columns_with_gaps=[0, 1])
    options = {"objective": "quantile", "min_data_in_leaf": min_leaf, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(options, lightgbm.Dataset(x, y), 30)
    new, _ = table(500, 1, columns_with_gaps=range(4))
    assert of_lightgbm(booster).total(new)[:, 0] == pytest.approx(booster.predict(new, num_threads=1), abs=1e-6)


@pytest.mark.parametrize("min_leaf", [3, 600], ids=["deep", "a single leaf"])
def test_they_predict_as_scikit_learn_does(min_leaf):
    x, y = table(1000, 0, columns_with_gaps=[0])
    forest = ExtraTreesRegressor(5, min_samples_leaf=min_leaf, random_state=0).fit(x, np.column_stack([y, y**2]))
    new, _ = table(500, 1, columns_with_gaps=range(4))
    assert of_scikit_learn(forest).total(new) / 5 == pytest.approx(forest.predict(new), abs=1e-5)
