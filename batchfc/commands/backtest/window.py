"""One window of a backtest: every contender's first run at a cutoff, beside what then happened."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from batchfc.commands.in_memory import UNSAVED, unsaved_frame
from batchfc.domain.batch import ForecastBatch
from batchfc.domain.fits import FAILED, SeriesFit
from batchfc.domain.names import BACKTEST, BASELINE, COMBINED, FALLBACK, PUBLISHED
from batchfc.evaluation.scoreboard import NO_ROW, Paths
from batchfc.forecasting import pipeline
from batchfc.forecasting.fit.workers import Workers
from batchfc.forecasting.past import Past
from batchfc.forecasting.plan import RunPlan, plan_run
from batchfc.forecasting.preprocess.profile import REGULAR
from batchfc.ingest.memory import PanelRead
from batchfc.store.codecs import forecast_rows
from batchfc.views.forecast_rows import ModelRows

from .contenders import Contender
from .results import Results


class _Line(NamedTuple):
    """One of a run's forecasts that is scored."""

    name: str
    """As the results have it."""
    forecaster: str
    """As the run has it."""


class Window:
    def __init__(
        self,
        results: Results,
        cutoff: int,
        names: Mapping[str, str],
        kept: Collection[str] | None,
        workers: Workers,
        now: datetime,
    ) -> None:
        """`names` are what each id is called by the end of the data. The forecasts of `kept`, or all, are kept."""
        self._results = results
        self._cutoff = cutoff
        self._names = names
        self._workers = workers
        self._kept = kept
        self._now = now
        panel = results.panel
        self._row_of = {info.name: row for row, info in enumerate(panel.series)}
        self._actual = panel.actuals(panel.series, cutoff + 1, cutoff + results.horizon).values
        self._paths: dict[str, Paths] = {}
        results.cutoffs.append(cutoff)

    def run(self, contender: Contender, read: PanelRead) -> None:
        """`read` is its data up to the cutoff."""
        if read.panel is None or read.latest_cutoff is None:
            return
        plan = plan_run(contender.config, read.panel, read.latest_cutoff, Past(), BACKTEST).bare()
        lines = list(self._lines(contender, plan))
        name_of = {info.key: self._names.get(info.name, info.name) for info in plan.begun}
        kept: dict[str, list[Any]] = {line.name: [] for line in lines}
        for line in lines:
            self._paths[line.name] = Paths(self._cutoff, self._actual)
        for chunk in pipeline.forecast(plan, self._workers):
            if not chunk.live:
                continue
            fits = {key: SeriesFit.from_json(text) for key, text in chunk.fits.items()}
            batch = _made_by(contender.model, chunk.live, fits) if contender.model else chunk.live
            series = [name_of[key] for key in batch.keys.tolist()]
            rows = np.array([self._row_of.get(name, NO_ROW) for name in series], dtype=int)
            is_kept = np.array([self._kept is None or name in self._kept for name in series], dtype=bool)
            if self._results.rivals and not contender.model:
                self._note_failures(contender.name, fits)
            for name, forecaster in lines:
                self._paths[name].add(batch, forecaster, rows)
                self._note_reasons(name, contender.model or forecaster, fits, name_of)
                kept[name] += forecast_rows(batch.rows(is_kept), UNSAVED, forecaster, {})
        self._keep(unsaved_frame(plan, [ModelRows(name, rows) for name, rows in kept.items()], self._now))

    def score(self) -> None:
        self._results.scoreboard.add(self._paths)

    def _lines(self, contender: Contender, plan: RunPlan) -> Iterator[_Line]:
        yield _Line(contender.name, PUBLISHED)
        if contender.name != PUBLISHED:
            return
        rivals = self._results.rivals
        if not rivals:
            # Unless it was chosen, the naive forecast only stands in here and there.
            is_chosen = FALLBACK in plan.spec.models_for(REGULAR)
            yield from (_Line(model, model) for model in plan.spec.models if model != FALLBACK or is_chosen)
            if plan.spec.publish != COMBINED:
                yield _Line(COMBINED, COMBINED)
        elif BASELINE not in rivals:
            yield _Line(BASELINE, BASELINE)

    def _note_reasons(self, name: str, model: str, fits: Mapping[int, SeriesFit], name_of: Mapping[int, str]) -> None:
        for key, fit in fits.items():
            if model in fit.models and (reason := fit.models[model].reason):
                self._results.reasons.setdefault(name, {})[name_of[key]] = reason

    def _note_failures(self, name: str, fits: Mapping[int, SeriesFit]) -> None:
        for fit in fits.values():
            for model, model_fit in fit.models.items():
                if model_fit.status == FAILED:
                    self._results.failures[name, model] = model_fit.reason or ""

    def _keep(self, forecasts: pd.DataFrame) -> None:
        if not len(forecasts):
            return
        names = forecasts.unique_id.map(lambda name: self._names.get(name, name))
        labels = self._results.panel.calendar.labels(self._cutoff + 1 + np.arange(self._results.horizon))
        rows = pd.Index(list(self._row_of)).get_indexer(names)
        columns = pd.Index(labels).get_indexer(forecasts.ds)
        forecasts = forecasts.assign(unique_id=names).drop(columns="override_reason")
        actual = np.where((rows >= 0) & (columns >= 0), self._actual[rows, columns], np.nan)
        forecasts.insert(forecasts.columns.get_loc("forecast"), "actual", actual)
        forecasts.insert(forecasts.columns.get_loc("cutoff"), "window", len(self._results.cutoffs))
        self._results.forecast_parts.append(forecasts)


def _made_by(model: str, batch: ForecastBatch, fits: Mapping[int, SeriesFit]) -> ForecastBatch:
    """Without the series that the model sat out, for which a run falls back on the naive forecast."""
    return batch.rows(np.array([model in fits[key].members for key in batch.keys.tolist()]))
