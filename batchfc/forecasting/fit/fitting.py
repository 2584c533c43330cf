"""What a worker does: fits and predicts a chunk of series at each cutoff in turn."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from batchfc.domain.fits import FAILED, ModelFit, SeriesFit
from batchfc.domain.names import BACKTEST, COMBINED, FALLBACK, LIVE
from batchfc.domain.window import TrainingWindow
from batchfc.forecasting.preprocess.prepare import Prepared
from batchfc.forecasting.spec import FitSpec, Members

from .estimate import Case, bring_up_to_date
from .predict import Draft, predict
from .series_input import SeriesInput

CAUSES = ("new_data", "revisions", "drivers")
"""Of a change in a forecast, in the order in which they are applied to the last run's inputs."""
ROUNDING = 1e-12


@dataclass
class Fitted:
    drafts: dict[int, Draft] = field(default_factory=dict)
    """By the cutoff's period."""
    attribution: dict[str, Draft] = field(default_factory=dict)
    at_usual: dict[str, Draft] = field(default_factory=dict)
    """The live forecast with a known driver at its usual value, by driver."""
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
        fitted.attribution = _predict_varied(spec, cases, _windows_before_causes)
        if spec.kind == LIVE and spec.live.refit:
            fitted.at_usual = _predict_varied(spec, cases, _windows_at_usual_values)
    return fitted


def _predict_varied(
    spec: FitSpec, cases: Sequence[Case], variations: Callable[[Case], Iterator[tuple[str, TrainingWindow]]]
) -> dict[str, Draft]:
    """What the live fits forecast from other inputs, by the variation's name."""
    by_name: dict[str, list[Case]] = {}
    for case in cases:
        for name, window in variations(case):
            prepared = Prepared(spec.regressors, window, case.fit.effects, refit=False)
            by_name.setdefault(name, []).append(Case(case.series, window, prepared, case.fit.copy()))
    return {name: predict(spec, varied, spec.live.period, spec.kind) for name, varied in by_name.items()}


def _windows_at_usual_values(case: Case) -> Iterator[tuple[str, TrainingWindow]]:
    """A flag's usual value is 0, and a quantity's its mean. A driver that will be at it anyway is left out."""
    window = case.window
    length = len(window.y)
    for name, values in window.known.items():
        is_flag = ((values == 0) | (values == 1)).all()
        varied = values.copy()
        varied[length:] = 0 if is_flag else values[:length].mean()
        if not np.allclose(varied, values, rtol=ROUNDING, atol=0):
            yield name, replace(window, known=window.known | {name: varied})


def _windows_before_causes(case: Case) -> Iterator[tuple[str, TrainingWindow]]:
    """The inputs before each cause of change. A cause that changed nothing is left out."""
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
