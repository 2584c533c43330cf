"""Forecasts a table as a first run would, without a store."""

import logging
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from batchfc.config import Config
from batchfc.config.load import validate
from batchfc.domain.fits import FAILED
from batchfc.domain.names import COMBINED, LIVE, PUBLISHED
from batchfc.errors import BatchfcError, SourceError, UsageError
from batchfc.export.forecasts import COLUMNS, forecast_frame, with_dataset
from batchfc.export.tables import check_model
from batchfc.forecasting import pipeline
from batchfc.forecasting.checkpoint import ModelProblem
from batchfc.forecasting.fit.workers import Workers
from batchfc.forecasting.past import Past
from batchfc.forecasting.plan import RunPlan, plan_run
from batchfc.ingest.memory import PanelRead, read_panel
from batchfc.ingest.sources.cells import Table
from batchfc.store.codecs import PATHS_FORMAT, forecast_rows
from batchfc.store.vintages import Vintage
from batchfc.util.wording import counted
from batchfc.views.forecast_rows import ALL_MODELS, ForecastRows, ModelRows

log = logging.getLogger(__name__)

COLUMNS_OF_A_RUN = ["kind", "run_id", "issued_at"]
UNSAVED = 0
"""The id of a vintage that is never stored."""


def config_of(name: str, dataset: dict[str, Any], folder: Path, place: str, **sections: Any) -> Config:
    """With one dataset, which was not written in a file. So its problems are listed without its section."""
    try:
        return validate({"datasets": {name: dataset}, **sections}, folder, place)
    except UsageError as error:
        raise UsageError(str(error).replace(f"  datasets.{name}.", "  ")) from None


def for_publishing(config: Config, dataset: str, **changes: Any) -> Config:
    """With one dataset and these changes to it, and without challengers, which would only cost time."""
    settings = config.datasets[dataset].model_copy(update=changes | {"challengers": []})
    return config.model_copy(update={"datasets": {dataset: settings}})


def forecast_in_memory(
    config: Config, name: str, tables: Mapping[str, Table], model: str, now: datetime
) -> pd.DataFrame:
    """As `batchfc export forecasts`, without the columns about the run. A row that cannot be used is an error."""
    read = read_panel(config, name, now, tables)
    refuse_failed_sources(read)
    refuse_rejects(read)
    frame = pd.DataFrame(columns=COLUMNS).drop(columns=COLUMNS_OF_A_RUN)
    if read.panel and read.latest_cutoff is not None:
        plan = plan_run(config, read.panel, read.latest_cutoff, Past()).bare()
        frame = _forecast(config, plan, _forecasters(model, list(plan.spec.models)), now)
    return with_dataset(frame, name)


def refuse_failed_sources(read: PanelRead) -> None:
    if failures := read.problems + read.awaiting_accept:
        raise SourceError(failures[0])


def refuse_rejects(read: PanelRead) -> None:
    if read.rejects:
        file, row, reason = read.rejects[0]
        raise SourceError(f"{file}, row {row} (the header is 1): {reason}.")


def _forecasters(wanted: str, models: Sequence[str]) -> list[str]:
    check_model(wanted, sorted(models))
    return [PUBLISHED, COMBINED, *sorted(models)] if wanted == ALL_MODELS else [wanted]


def _forecast(config: Config, plan: RunPlan, forecasters: Sequence[str], now: datetime) -> pd.DataFrame:
    rows: dict[str, list[Any]] = {forecaster: [] for forecaster in forecasters}
    failures: list[ModelProblem] = []
    series_count = 0
    with Workers(config.compute) as workers:
        for chunk in pipeline.forecast(plan, workers):
            if not chunk.live:
                continue
            series_count += len(chunk.live)
            failures += [problem for problem in chunk.fitted.problems if problem.status == FAILED]
            for forecaster in forecasters:
                reasons = chunk.reasons if forecaster == PUBLISHED else {}
                rows[forecaster] += forecast_rows(chunk.live, UNSAVED, forecaster, reasons)
    _tell_failures(plan, failures, series_count)
    return unsaved_frame(plan, [ModelRows(forecaster, rows[forecaster]) for forecaster in forecasters], now)


def _tell_failures(plan: RunPlan, failures: Sequence[ModelProblem], series_count: int) -> None:
    """In place of alerts. Where every chosen model failed throughout, the naive forecast would pass for theirs."""
    names = {info.key: info.name for info in plan.begun}
    by_model: dict[str, list[ModelProblem]] = {}
    for failure in failures:
        by_model.setdefault(failure.model, []).append(failure)
    messages = {
        model: f"{model} gave no forecast for {counted(len(failed), 'series')}. "
        f"For {names[failed[0].key]!r}: {failed[0].reason}."
        for model, failed in by_model.items()
    }
    chosen = plan.settings.models if plan.spec.publish == COMBINED else [plan.spec.publish]
    if chosen and all(len(by_model.get(model, [])) == series_count > 0 for model in chosen):
        raise BatchfcError(" ".join(messages[model] for model in chosen))
    for message in messages.values():
        log.warning("%s", message)


def unsaved_frame(plan: RunPlan, parts: Sequence[ModelRows], now: datetime) -> pd.DataFrame:
    """The rows, which are of the vintage UNSAVED, as an export has them."""
    panel = plan.panel
    frame = forecast_frame(
        ForecastRows(
            dataset=panel.name,
            calendar=panel.calendar,
            names={info.key: info.name for info in plan.begun},
            vintages={UNSAVED: _unsaved_vintage(plan, now)},
            parts=parts,
            ends=panel.ends,
            read_actuals=panel.read_values,
        )
    )
    return frame.drop(columns=COLUMNS_OF_A_RUN)


def _unsaved_vintage(plan: RunPlan, now: datetime) -> Vintage:
    """Exports are labelled by their vintage."""
    return Vintage(
        id=UNSAVED,
        track_id=0,
        run_id=0,
        kind=LIVE,
        cutoff=plan.cutoff,
        steps=plan.settings.horizon,
        issued_at=now,
        models=list(plan.spec.models),
        levels=list(plan.spec.bands.levels),
        quantiles=list(plan.spec.bands.quantiles),
        format=PATHS_FORMAT,
        widths=None,
        digest="",
        knew_drivers=False,
        retraction_id=None,
    )
