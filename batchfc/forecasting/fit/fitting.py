"""What a worker does: fits and predicts a chunk of series at each cutoff in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from batchfc.domain.fits import FAILED, ModelFit, SeriesFit
from batchfc.domain.names import BACKTEST, COMBINED, FALLBACK
from batchfc.domain.window import TrainingWindow
from batchfc.forecasting.preprocess.prepare import Prepared
from batchfc.forecasting.spec import FitSpec, Members

from .estimate import Case, bring_up_to_date
from .predict import Draft, predict
from .series_input import SeriesInput

CAUSES = ("new_data", "revisions", "drivers")
"""Of a change in a forecast, in the order in which they are applied to the last run's inputs."""


@dataclass
class Fitted:
    drafts: dict[int, Draft] = field(default_factory=dict)
    """By the cutoff's period."""
    attribution: dict[str, Draft] = field(default_factory=dict)
    fits: dict[int, SeriesFit] = field(default_factory=dict)
    windows: dict[int, bytes] = field(default_factory=dict)
    missing_drivers: dict[str, list[str]] = field(default_factory=dict)


def fit_chunk(spec: FitSpec, chunk: Sequence[SeriesInput]) -> Fitted:
    fitted = Fitted()
    for series in chunk:
        for driver in series.missing_drivers:
            fitted.missing_drivers.setdefault(driver, []).append(series.name)
    stored_fits = {series.key: series.fit for series in chunk}
    with np.errstate(all="ignore"):
        fits = dict(stored_fits)
        for cutoff in spec.backtests:
            due = [series for series in chunk if series.checked_to is None or cutoff.period > series.checked_to]
            cases = bring_up_to_date(spec, due, fits, cutoff)
            if cases:
                fitted.drafts[cutoff.period] = predict(spec, cases, cutoff.period, BACKTEST)
            fits |= {case.series.key: case.fit for case in cases}

        # The live fit never builds on this run's backtests, so doing it again alone gives the same numbers.
        cases = bring_up_to_date(spec, chunk, stored_fits, spec.live)
        if cases:
            fitted.drafts[spec.live.period] = predict(spec, cases, spec.live.period, spec.kind)
        fitted.fits = {case.series.key: case.fit for case in cases}
        fitted.windows = {case.series.key: case.window.pack() for case in cases}
        fitted.attribution = _attribute(spec, cases)
    return fitted


def _attribute(spec: FitSpec, cases: Sequence[Case]) -> dict[str, Draft]:
    """What the new fits forecast from the inputs before each cause of change."""
    by_cause: dict[str, list[Case]] = {}
    for case in cases:
        for cause, window in _windows_before_causes(case):
            prepared = Prepared(spec.regressors, window, case.fit.effects, refit=False)
            by_cause.setdefault(cause, []).append(Case(case.series, window, prepared, case.fit.copy()))
    return {cause: predict(spec, varied, spec.live.period, spec.kind) for cause, varied in by_cause.items()}


def _windows_before_causes(case: Case) -> Iterator[tuple[str, TrainingWindow]]:
    """A cause that changed nothing is left out."""
    if case.series.last_window is None:
        return
    now = case.window
    older = TrainingWindow.unpack(case.series.last_window)
    if not now.start <= older.origin <= now.origin:
        return
    before_drivers = now.with_drivers_of(older)
    before_revisions = before_drivers.with_values_of(older)
    before_new_data = before_revisions.until(older.origin)
    if np.isnan(before_new_data.y).all():
        return
    chain = [before_new_data, before_revisions, before_drivers, now]
    for cause, before, after in zip(CAUSES, chain, chain[1:], strict=False):
        if before.pack() != after.pack():
            yield cause, before


def last_resort(spec: FitSpec, series: SeriesInput, reason: str) -> Fitted:
    """The naive forecast, for a series whose fitting breaks or kills its worker."""
    plain_spec = replace(
        spec,
        members=Members([FALLBACK], [FALLBACK], [FALLBACK]),
        publish=COMBINED,
        regressors=replace(spec.regressors, columns=[]),
    )
    plain_series = replace(series, known={}, past={}, fit=None, last_window=None)
    fitted = fit_chunk(plain_spec, [plain_series])
    for fit in fitted.fits.values():
        for name in spec.members.regular:
            fit.models.setdefault(name, ModelFit(FAILED, reason=reason))
    return fitted
