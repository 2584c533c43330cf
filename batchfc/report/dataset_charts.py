"""The charts of a dataset's accuracy."""

from collections.abc import Sequence

import numpy as np

from batchfc.domain.names import BASELINE, PUBLISHED
from batchfc.periods.calendar import Calendar
from batchfc.views.accuracy import Accuracy, PastAccuracy
from batchfc.views.dataset import DatasetDetail

from . import vega
from .vega import Spec

MODEL_LABELS = {PUBLISHED: "Published", BASELINE: "Seasonal naive"}


def dataset_charts(detail: DatasetDetail) -> dict[str, Spec]:
    """Those that there are figures for, by name."""
    charts = {}
    if detail.over_time:
        charts["over_time"] = _error_over_time(detail.calendar, detail.over_time)
        charts["bias"] = _bias_over_time(detail.calendar, detail.over_time)
    if detail.by_step:
        charts["by_step"] = _error_by_step(detail.by_step)
        charts["coverage"] = _coverage_by_step(detail.by_step)
    return charts


def _error_over_time(calendar: Calendar, scores: Sequence[PastAccuracy]) -> Spec:
    periods = [score.period for score in scores]
    errors = np.array([score.wape for score in scores], dtype=float)
    return vega.lines_chart(vega.timed(calendar, periods, line=_labels(scores), value=errors), "WAPE, %")


def _bias_over_time(calendar: Calendar, scores: Sequence[PastAccuracy]) -> Spec:
    published = [score for score in scores if score.model == PUBLISHED]
    periods = [score.period for score in published]
    biases = np.array([score.bias_pct for score in published], dtype=float)
    return vega.lines_chart(vega.timed(calendar, periods, line=_labels(published), value=biases), "Bias, %", rules=[0])


def _error_by_step(scores: Sequence[Accuracy]) -> Spec:
    errors = np.array([score.wape for score in scores], dtype=float)
    rows = vega.records(when=[score.step for score in scores], line=_labels(scores), value=errors)
    return vega.lines_chart(rows, "WAPE, %", vega.number_axis("Steps ahead"))


def _coverage_by_step(scores: Sequence[Accuracy]) -> Spec:
    published = [score for score in scores if score.model == PUBLISHED]
    rows = [_coverage_row(score, 80, score.cover_80) for score in published]
    rows += [_coverage_row(score, 95, score.cover_95) for score in published]
    return vega.lines_chart(rows, "Actuals inside, %", vega.number_axis("Steps ahead"), zero=False, rules=[80, 95])


def _coverage_row(score: Accuracy, level: int, coverage: float) -> Spec:
    return {"when": score.step, "line": f"{level}% interval, {score.kind}", "value": round(coverage, 1)}


def _labels(scores: Sequence[Accuracy | PastAccuracy]) -> list[str]:
    return [f"{MODEL_LABELS[score.model]}, {score.kind}" for score in scores]
