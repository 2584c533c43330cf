"""Takes a series through preprocessing and its default local models, without a store or a run."""

import numpy as np
import pandas as pd

from batchfc.domain.window import TrainingWindow
from batchfc.forecasting.preprocess.prepare import Prepared
from batchfc.forecasting.preprocess.regressors import calendar_regressors
from batchfc.models import KINDS
from batchfc.periods.calendar import Calendar
from batchfc.periods.frequency import FREQUENCIES

STEPS = {"hourly": "h", "daily": "D", "business-daily": "B", "weekly": "W-MON", "monthly": "MS", "quarterly": "QS"}


class Dates:
    """A history from `first` to `last`, and a horizon."""

    def __init__(self, frequency, first, last, horizon, holidays=None, events=()):
        self.length = len(pd.date_range(first, last, freq=STEPS[frequency]))
        self.horizon = horizon
        self.all = pd.date_range(first, periods=self.length + horizon, freq=STEPS[frequency])
        calendar = Calendar(FREQUENCIES[frequency])
        self.start = int(calendar.period(int(self.all[0].timestamp())))
        self.regressors = calendar_regressors(calendar, self.start, self.start + len(self.all), holidays, events)

    def window(self, y, **known):
        """`y` may run on through the horizon, which is cut off."""
        known = {name: np.asarray(values, float) for name, values in known.items()}
        return TrainingWindow(self.start, np.asarray(y, float)[: self.length], self.horizon, known, {})

    def prepare(self, y, **known):
        with np.errstate(all="ignore"):
            return Prepared(self.regressors, self.window(y, **known), None, refit=True)

    def forecast(self, y, kind="ets", **known):
        model = KINDS[kind]()
        history, inverse, _ = self.prepare(y, **known).for_model(model.input_kind)
        return inverse.values(model.predict(model.fit(history, None), history).mean)

    def error(self, forecast, truth):
        """WAPE over the horizon."""
        ahead = np.asarray(truth, float)[self.length :]
        return np.abs(forecast - ahead).sum() / ahead.sum()


def noisy(mean, sd=0.04, seed=0):
    return np.asarray(mean, float) * np.random.default_rng(seed).normal(1, sd, len(mean))
