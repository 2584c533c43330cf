"""The published forecast beside challengers and external forecasts, and our outlook beside the budget.

Each figure is a percentage, or in the series' units. One that is not defined is None.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection

from batchfc.domain.names import BASELINE, LIVE
from batchfc.periods.calendar import coarser
from batchfc.store import comparisons, series
from batchfc.store.accuracy import ALL_STEPS, WHOLE_DATASET
from batchfc.store.datasets import StoredDataset

from .table_rows import labels_of, step_label


class Rung(NamedTuple):
    """One forecaster on the ladder of value added."""

    name: str
    mae: float
    wape: float | None
    gain: float | None
    """By what percentage its errors are smaller than those of the rung below."""


class Comparison(NamedTuple):
    """Over the dataset's `window`, and only on the series, cutoffs and steps that all its forecasters have."""

    unique_id: str | None
    """None for the dataset's own."""
    model: str
    """The challenger or the external forecast."""
    kind: str
    """Of the published forecasts that it is set against."""
    step: str
    n: int
    mean_actual: float
    mae_seasonal_naive: float
    mae_statistical: float
    """The published forecast's before overrides."""
    mae_published: float
    mae_model: float
    gain: float | None
    """By what percentage the model's errors are smaller than the published forecast's."""
    record_periods: int | None = None
    """This and the rest are for the dataset over all steps, and come from a longer record than the window."""
    record_gain: float | None = None
    record_low: float | None = None
    """With `record_high`, the 95% interval of `record_gain`. None while the record is too short."""
    record_high: float | None = None
    verdict: str | None = None
    """Whether the model is "better" or "worse" than the published forecast beyond noise, or that is "unclear"."""

    @property
    def ladder(self) -> list[Rung]:
        """From seasonal naive to ours, to the overrides if they made a difference, to the model."""
        errors = [(BASELINE, self.mae_seasonal_naive)]
        if self.mae_statistical != self.mae_published:
            errors.append(("before overrides", self.mae_statistical))
        errors += [("published", self.mae_published), (self.model, self.mae_model)]
        rungs = []
        below = 0.0
        for name, mae in errors:
            rungs.append(Rung(name, mae, _percentage(mae, self.mean_actual), _percentage(below - mae, below)))
            below = mae
        return rungs


class OutlookGap(NamedTuple):
    """For a fiscal year, over the periods that the external forecast has and our forecast reaches."""

    unique_id: str | None
    """None for the dataset's own."""
    model: str
    year: str
    first: str | None
    last: str | None
    actual_so_far: float | None
    theirs_so_far: float | None
    ours: float
    """The actuals so far and the published forecast: their total, or with `outlook = "average"` their average."""
    theirs: float
    gap: float
    """Ours less theirs."""
    gap_pct: float | None
    missing_actuals: int
    """Past periods that count in theirs, but have no actual."""
    whole: bool
    """False if our horizon stops short of their last period of the year."""


class Rivals(NamedTuple):
    """How a series or a dataset stands against its challengers and external forecasts."""

    comparisons: list[Comparison]
    """Over all steps. Live ones come first."""
    gaps: list[OutlookGap]
    """Their periods have the names that people read."""

    @property
    def most_telling(self) -> list[Comparison]:
        """One for each rival: the live one once its record can be tested, and until then the longest record."""
        tested_live = [row for row in self.comparisons if row.kind == LIVE and row.record_low is not None]
        longest_first = sorted(self.comparisons, key=lambda row: -(row.record_periods or 0))
        by_model: dict[str, Comparison] = {}
        for row in [*tested_live, *longest_first]:
            by_model.setdefault(row.model, row)
        return list(by_model.values())


def dataset_rivals(connection: Connection, dataset: StoredDataset) -> Rivals:
    return Rivals(
        over_all_steps(connection, dataset),
        _gaps(connection, dataset, {}, dataset.calendar.names, series_id=WHOLE_DATASET),
    )


def series_rivals(connection: Connection, dataset: StoredDataset, models: Iterable[str]) -> dict[str | None, Rivals]:
    """By name, for each series that any of these models forecasts."""
    by_name: dict[str | None, Rivals] = {}
    for model in models:
        names = series.names(connection, dataset.id)
        for comparison in _comparisons(connection, dataset, names, model=model, step=ALL_STEPS):
            by_name.setdefault(comparison.unique_id, Rivals([], [])).comparisons.append(comparison)
        for gap in _gaps(connection, dataset, names, dataset.calendar.names, model=model):
            by_name.setdefault(gap.unique_id, Rivals([], [])).gaps.append(gap)
    return by_name


def over_all_steps(connection: Connection, dataset: StoredDataset) -> list[Comparison]:
    """The dataset's own, with each rival. Live ones come first."""
    return _comparisons(connection, dataset, {}, series_id=WHOLE_DATASET, step=ALL_STEPS)


def by_step(connection: Connection, dataset: StoredDataset) -> list[Comparison]:
    found = _comparisons(connection, dataset, {}, series_id=WHOLE_DATASET)
    return [comparison for comparison in found if comparison.step != step_label(ALL_STEPS)]


def comparison_rows(connection: Connection, dataset: StoredDataset) -> list[Comparison]:
    return _comparisons(connection, dataset, series.names(connection, dataset.id))


def gap_rows(connection: Connection, dataset: StoredDataset) -> list[OutlookGap]:
    """By external forecast and year: the dataset's own, and then each series'."""
    return _gaps(connection, dataset, series.names(connection, dataset.id), partial(labels_of, dataset))


def _comparisons(
    connection: Connection, dataset: StoredDataset, names: Mapping[int, str], **match: Any
) -> list[Comparison]:
    leads = {(lead.model, lead.kind): lead for lead in comparisons.current_leads(connection, dataset)}
    found = []
    for row in comparisons.current(connection, dataset, **match):
        comparison = Comparison(
            unique_id=names.get(row.series_id),
            model=row.model,
            kind=row.kind,
            step=step_label(row.step),
            n=row.n,
            mean_actual=row.actual / row.n,
            mae_seasonal_naive=row.baseline / row.n,
            mae_statistical=row.statistical / row.n,
            mae_published=row.published / row.n,
            mae_model=row.rival / row.n,
            gain=_percentage(row.published - row.rival, row.published),
        )
        if row.series_id == WHOLE_DATASET and row.step == ALL_STEPS:
            comparison = _with_record(comparison, leads[row.model, row.kind])
        found.append(comparison)
    return found


def _with_record(comparison: Comparison, lead: Any) -> Comparison:
    return comparison._replace(
        record_periods=lead.period_count,
        record_gain=_percentage(lead.gain, 1),
        record_low=_percentage(lead.low, 1),
        record_high=_percentage(lead.high, 1),
        verdict=lead.verdict,
    )


def _gaps(
    connection: Connection,
    dataset: StoredDataset,
    names: Mapping[int, str],
    dated: Callable[[list[int]], Sequence[str | None]],
    **match: Any,
) -> list[OutlookGap]:
    gaps = comparisons.gaps(connection, dataset.id, **match)
    if not gaps:
        return []
    years = coarser(dataset.calendar, "year").names([gap.year for gap in gaps])
    firsts = dated([gap.first_period for gap in gaps])
    lasts = dated([gap.last_period for gap in gaps])
    return [
        OutlookGap(
            unique_id=names.get(gap.series_id),
            model=gap.model,
            year=year,
            first=first,
            last=last,
            actual_so_far=gap.actual_so_far,
            theirs_so_far=gap.theirs_so_far,
            ours=gap.ours,
            theirs=gap.theirs,
            gap=gap.ours - gap.theirs,
            gap_pct=_percentage(gap.ours - gap.theirs, abs(gap.theirs)),
            missing_actuals=gap.missing_actuals,
            whole=gap.whole,
        )
        for gap, year, first, last in zip(gaps, years, firsts, lasts, strict=True)
    ]


def _percentage(part: float | None, whole: float) -> float | None:
    return None if part is None or whole == 0 else 100 * part / whole
