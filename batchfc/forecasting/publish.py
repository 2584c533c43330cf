"""Stores finished chunks as vintages, and makes the last one current. The caller commits all of it at once."""

import hashlib
from collections.abc import Iterable
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from batchfc.domain.batch import STANDARD_LEVELS, ForecastBatch, Reasons
from batchfc.domain.fits import FAILED
from batchfc.domain.names import BACKTEST, LIVE, PUBLISHED
from batchfc.domain.states import FitFailure, MissingDriver
from batchfc.store import forecasts, history, vintages
from batchfc.store.codecs import PATHS_FORMAT, forecast_rows, path_rows
from batchfc.store.vintages import Track
from batchfc.util.arrays import Floats
from batchfc.util.packing import pack, to_json

from .plan import RunPlan
from .postprocess.changes import Change, explain_changes
from .postprocess.finish import FinishedChunk

MAX_EXAMPLES = 3


def publish(
    connection: Connection, track: Track, plan: RunPlan, chunks: Iterable[FinishedChunk], run_id: int, now: datetime
) -> int | None:
    """How many series were forecast. None if the forecast is the same as the current one, which then stays."""
    starts_over = plan.past.cutoff is None
    writer, is_new = _write(connection, track, plan, chunks, run_id, now, even_if_same=starts_over)
    state = track.forecast_state
    state.missing_drivers = writer.missing_drivers()
    state.failures = writer.failures()
    state.over_time = plan.settings.over_time
    if not is_new:
        return None
    if starts_over and track.kind == LIVE:
        state.first_vintage = min(writer.ids.values())
        vintages.forget_backtest_accuracy(connection, track)
    state.series = writer.series_count
    return writer.series_count


def republish(
    connection: Connection, track: Track, plan: RunPlan, chunks: Iterable[FinishedChunk], run_id: int, now: datetime
) -> int | None:
    """As `publish`, for chunks that were not fitted again. What the last fit noted of models and drivers stands."""
    writer, is_new = _write(connection, track, plan, chunks, run_id, now, even_if_same=False)
    return writer.series_count if is_new else None


def _write(
    connection: Connection,
    track: Track,
    plan: RunPlan,
    chunks: Iterable[FinishedChunk],
    run_id: int,
    now: datetime,
    even_if_same: bool,
) -> tuple["_Writer", bool]:
    """And whether the forecast was kept, and is now current."""
    savepoint = connection.begin_nested()
    writer = _Writer(connection, track, plan, run_id, now)
    for chunk in chunks:
        writer.add(chunk)
    if writer.is_same_as_current() and not even_if_same:
        savepoint.rollback()
        return writer, False
    writer.complete()
    savepoint.commit()
    track.current_issue_id = writer.ids[plan.cutoff]
    return writer, True


class _Writer:
    def __init__(self, connection: Connection, track: Track, plan: RunPlan, run_id: int, now: datetime) -> None:
        self._connection = connection
        self._track = track
        self._plan = plan
        self._current = vintages.current(connection, track)
        spec = plan.spec
        self.ids = {}
        for cutoff in spec.cutoffs:
            kind = spec.kind if cutoff == spec.live else BACKTEST
            self.ids[cutoff.period] = vintages.add(
                connection,
                track_id=track.id,
                run_id=run_id,
                issued_at=now,
                kind=kind,
                cutoff=cutoff.period,
                steps=cutoff.steps,
                models=list(spec.models),
                levels=spec.bands.levels,
                quantiles=spec.bands.quantiles,
                format=PATHS_FORMAT,
                digest="",
                trained_at=plan.trained_at[cutoff.period],
                knew_drivers=kind == BACKTEST and plan.panel.knew_drivers(plan.settings.known_drivers, cutoff.period),
            )
        self.series_count = 0
        self._reasons: list[tuple[int, int, str]] = []
        self._paths_digest = hashlib.sha256(to_json([plan.cutoff, list(spec.models), spec.bands]).encode())
        self._widths: dict[int, Floats] = {}
        self._correlations: dict[int, Floats] = {}
        self._changes: list[Change] = []
        self._problems: dict[tuple[str, str], FitFailure] = {}
        self._lacking: dict[str, list[str]] = {}

    def add(self, chunk: FinishedChunk) -> None:
        fitted = chunk.fitted
        for batch in chunk.batches.values():
            self._add_batch(batch, chunk.reasons if batch is chunk.live else {})
        for driver, names in fitted.missing_drivers.items():
            self._lacking.setdefault(driver, []).extend(names)
        if chunk.live is None:
            return

        live_id = self.ids[self._plan.cutoff]
        forecasts.add_fits(self._connection, ((live_id, key, fit) for key, fit in chunk.fits.items()))
        forecasts.save_inputs_seen(self._connection, self._track.id, fitted.windows)
        if self._current:
            for before in history.batches(self._connection, [self._current], chunk.live.keys.tolist()):
                self._changes += explain_changes(before, chunk.live, chunk.attribution)
        for problem in fitted.problems:
            first = FitFailure(count=0, series=problem.key, reason=problem.reason)
            self._problems.setdefault((problem.model, problem.status), first).count += 1

    def _add_batch(self, batch: ForecastBatch, reasons: Reasons) -> None:
        vintage_id = self.ids[batch.cutoff]
        rows = forecast_rows(batch, vintage_id, PUBLISHED, reasons)
        paths = path_rows(batch, vintage_id)
        if reasons or batch.bands.quantiles or len(batch.bands.levels) > len(STANDARD_LEVELS):
            forecasts.add(self._connection, rows, paths)
        else:
            # The last two columns are empty, and leaving them out is quicker than binding NULLs.
            forecasts.add(self._connection, (row[:-2] for row in rows), paths)
        self._widths[vintage_id] = np.asarray(batch.widths)
        self._correlations[vintage_id] = np.asarray(batch.correlation)
        if batch.cutoff != self._plan.cutoff:
            return
        self.series_count += len(paths)
        for _, key, origin, _, packed in paths:
            self._paths_digest.update(b"%d %d" % (key, origin) + packed)
        if reasons:
            self._reasons += [(key, step, reason) for _, key, step, *_, reason in rows if reason is not None]

    def _digest(self) -> str:
        """The same however the series were split into chunks."""
        digest = self._paths_digest.copy()
        digest.update(to_json(sorted(self._reasons)).encode())
        return digest.hexdigest()

    def is_same_as_current(self) -> bool:
        return self._current is not None and self._current.digest == self._digest()

    def complete(self) -> None:
        live_id = self.ids[self._plan.cutoff]
        for vintage_id, widths in self._widths.items():
            digest = self._digest() if vintage_id == live_id else ""
            vintages.complete(self._connection, vintage_id, pack(widths), pack(self._correlations[vintage_id]), digest)
        forecasts.save_changes(self._connection, self._track.id, self._changes)

    def failures(self) -> dict[str, FitFailure]:
        """A default member that does not suit a series is routine. A chosen one that suits no series is a mistake."""
        chosen = [*(self._plan.settings.models or []), self._plan.spec.publish, *self._plan.spec.challengers]
        return {
            model: failure
            for (model, status), failure in self._problems.items()
            if status == FAILED or (model in chosen and failure.count == self.series_count)
        }

    def missing_drivers(self) -> dict[str, MissingDriver]:
        return {
            driver: MissingDriver(len(names), sorted(names)[:MAX_EXAMPLES])
            for driver, names in sorted(self._lacking.items())
        }
