"""What a mail says of a dataset, in words and figures. Its HTML and its text lay out the same blocks."""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from batchfc.domain.alerts import THRESHOLD
from batchfc.domain.limits import Limits
from batchfc.domain.names import BACKTEST, LIVE
from batchfc.evaluation.significance import BETTER as CLEARLY_BETTER
from batchfc.util.wording import column, counted, number, percent
from batchfc.views import trend
from batchfc.views.comparison import Comparison, OutlookGap, Rivals, dataset_rivals
from batchfc.views.current import CurrentForecast
from batchfc.views.forecast import SeriesForecast, series_forecasts
from batchfc.views.headline import Headline
from batchfc.views.names import period_labels
from batchfc.views.orders import orders_view
from batchfc.views.overview import DatasetView, Score
from batchfc.views.total import dataset_line, headline

MAX_ROWS = 5
MAX_MOVERS = 3
MAX_ORDERS = 10
# In percent. Anything less is written as 0.0%.
MIN_SHOWN_SHARE = 0.05
TREND_WORDS = {trend.BETTER: "Getting better", trend.WORSE: "Getting worse", trend.STEADY: "No clear change"}


class Figure(NamedTuple):
    name: str
    value: str
    note: str = ""


class Row(NamedTuple):
    series: str
    """Its id."""
    cells: list[str]
    note: str = ""


class Block(NamedTuple):
    title: str
    sentences: Sequence[str]
    columns: Sequence[str] = ()
    """The titles of its table's cells."""
    rows: Sequence[Row] = ()


class DatasetFigures(NamedTuple):
    line: SeriesForecast | None
    """The dataset as one line. None if no series has a forecast."""
    summary: Headline | None
    forecast: list[Figure]
    blocks: list[Block]


def dataset_figures(current: CurrentForecast) -> DatasetFigures:
    """Of the blocks, those that call for a decision come first."""
    line = dataset_line(current)
    summary = headline(current, line) if line else None
    rivals = dataset_rivals(current.connection, current.dataset)
    blocks = [
        _orders(current),
        _limits(current),
        _gaps(rivals.gaps),
        _largest(current, summary) if summary else None,
        _changes(current.view, summary),
        _accuracy(current, rivals),
    ]
    forecast = list(_forecast(current, line, summary)) if line and summary else []
    return DatasetFigures(line, summary, forecast, [block for block in blocks if block])


def _forecast(current: CurrentForecast, line: SeriesForecast, summary: Headline) -> Iterator[Figure]:
    growth = summary.growth
    next_interval = _interval(line, _next_step(line, current.vintage.cutoff))
    yield Figure(f"Actual, {summary.cutoff}", number(summary.last_actual))
    yield Figure(f"Forecast, {summary.next_period}", number(summary.next_forecast), next_interval)
    if current.calendar.frequency.sub_daily:
        yield _peak(line, current.vintage.cutoff)
    yield Figure(
        f"Next {summary.horizon}, {summary.how}",
        number(summary.over_horizon),
        "" if growth is None else f"{percent(growth, signed=True)} on {summary.growth_since} earlier",
    )


def _next_step(line: SeriesForecast, cutoff: int) -> int:
    """It is not the first for a late series, which is also forecast for periods that are over."""
    return int(np.searchsorted(line.periods, min(cutoff + 1, line.periods[-1])))


def _peak(line: SeriesForecast, cutoff: int) -> Figure:
    first = _next_step(line, cutoff)
    peak = first + int(np.argmax(line.columns["forecast"][first:]))
    step = line.steps[peak]
    return Figure(f"Peak, {step.period}", number(step.forecast), _interval(line, peak))


def _interval(line: SeriesForecast, step: int) -> str:
    if "lo_80" not in line.columns:
        return ""
    return f"80% interval: {number(line.columns['lo_80'][step])} to {number(line.columns['hi_80'][step])}"


def _largest(current: CurrentForecast, whole: Headline) -> Block | None:
    """Totals are left out, as they repeat their parts."""
    parts = [key for key in current.sizes if not current.infos[key].is_total]
    if len(parts) < 2:
        return None
    keys = heapq.nlargest(MAX_ROWS, parts, key=lambda key: current.sizes[key].size)
    rows = [_forecast_row(current, line) for line in series_forecasts(current, keys)]
    frequency = current.calendar.frequency
    columns = ["Peak" if frequency.sub_daily else "Next forecast", f"{whole.horizon} {whole.how}"]
    return Block("Each series" if len(parts) == len(rows) else "The largest series", [], columns, rows)


def _forecast_row(current: CurrentForecast, line: SeriesForecast) -> Row:
    summary = headline(current, line)
    cutoff = current.vintage.cutoff
    over_horizon = number(summary.over_horizon)
    if current.calendar.frequency.sub_daily:
        peak = _peak(line, cutoff)
        return Row(line.name, [peak.value, over_horizon], peak.name)
    # A launch may start later, and a shop may be closed tomorrow.
    note = "" if cutoff + 1 in line.periods else f"next for {summary.next_period}"
    return Row(line.name, [number(summary.next_forecast), over_horizon], note)


def _orders(current: CurrentForecast) -> Block | None:
    orders = orders_view(current.connection, current.dataset, MAX_ORDERS)
    if orders is None:
        return None
    sentences = []
    if orders.due_count:
        sentences.append(f"An order is due for {counted(orders.due_count, 'series')}. Stock includes what is on order.")
    elif orders.without_stock:
        sentences.append("No order is known to be due.")
    else:
        sentences.append("No order is due.")
    if orders.due_count > len(orders.due):
        sentences.append(f"These {len(orders.due)} have the least stock for their needs.")
    if orders.without_stock:
        sentences.append(f"The stock or the demand of {counted(orders.without_stock, 'series')} is unknown.")
    rows = []
    for due in orders.due:
        stock = (due.on_hand or 0) + (due.on_order or 0)
        rows.append(Row(due.unique_id, [number(due.order), number(stock), number(due.reorder_point)]))
    return Block("To order", sentences, ["Order", "Stock", "Reorder point"], rows)


def _limits(current: CurrentForecast) -> Block | None:
    """The soonest first, where the alerts have the largest first."""
    if not current.settings.thresholds:
        return None
    alerts = [alert for alert in current.view.alerts if alert.rule == THRESHOLD]
    if not alerts:
        return Block("Limits", ["No limit needs a look."])
    soonest = sorted(alerts, key=lambda alert: alert.period or 0)[:MAX_ROWS]
    periods = period_labels(current.calendar, [alert.period for alert in soonest])
    limits = Limits(current.settings.thresholds)
    rows = []
    for alert, period in zip(soonest, periods, strict=True):
        assert alert.series is not None
        for limit in limits.of(alert.series):
            if limit.topic == alert.topic:
                rows.append(Row(alert.series, [period], f"{limit.side} {number(limit.value)}"))
    sentences = [f"{counted(len(alerts), 'limit')} may be passed."]
    if len(alerts) > len(rows):
        sentences.append(f"These {len(rows)} are the soonest.")
    return Block("Limits", sentences, ["First at risk"], rows)


def _gaps(gaps: Sequence[OutlookGap]) -> Block | None:
    if not gaps:
        return None
    return Block("Against the plan", [_gap_sentence(gap) for gap in gaps[:MAX_ROWS]])


def _gap_sentence(gap: OutlookGap) -> str:
    span = gap.year if gap.whole else f"{gap.year}, as far as the forecast reaches,"
    side = "more" if gap.gap > 0 else "less"
    share = "" if gap.gap_pct is None else f" ({percent(abs(gap.gap_pct))})"
    sentence = (
        f"{span} is heading for {number(gap.ours)}, against {number(gap.theirs)} in “{gap.model}”. "
        f"That is {number(abs(gap.gap))}{share} {side}."
    )
    if gap.missing_actuals:
        sentence += f" Ours lacks {counted(gap.missing_actuals, 'actual')}."
    return sentence


def _changes(view: DatasetView, summary: Headline | None) -> Block | None:
    move = summary.move if summary else None
    if move is None:
        return None
    movers = view.movers[:MAX_MOVERS]
    if not movers:
        return Block("What changed", ["No forecast has moved."])
    if move.share is None:
        sentence = f"The forecast has moved, mostly from {move.cause}."
    elif abs(move.share) < MIN_SHOWN_SHARE:
        sentence = "Taken together, the forecast is as it was."
    else:
        side = "higher" if move.share > 0 else "lower"
        sentence = f"The forecast is {percent(abs(move.share))} {side} than the one before, mostly from {move.cause}."
    if view.series_count == 1:
        return Block("What changed", [sentence])
    amounts = column([mover.total for mover in movers], signed=True)
    rows = [
        Row(mover.series, [amount, percent(mover.share, signed=True)], f"mostly from {mover.cause}")
        for mover, amount in zip(movers, amounts, strict=True)
    ]
    return Block("What changed", [sentence], ["Change", "Share"], rows)


def _accuracy(current: CurrentForecast, rivals: Rivals) -> Block:
    view = current.view
    noun = current.calendar.frequency.noun
    sentences = []
    if recent := view.trend:
        where = " in backtests" if recent.earlier_kind == BACKTEST else ""
        sentences.append(
            f"{TREND_WORDS[recent.direction]}: one {noun} ahead, the error has lately been {percent(recent.wape)}, "
            f"against {percent(recent.earlier_wape)}{where} up to {recent.earlier_end}."
        )
    elif view.scores:
        sentences.append("It is too early to say whether it is getting better or worse.")
    else:
        sentences.append("No forecast has an actual to be scored against yet.")
    sentences += [_score_sentence(score) for score in view.scores[:1] if score.wape is not None]
    leads = [rival for rival in rivals.most_telling if (rival.record_gain or 0) >= MIN_SHOWN_SHARE]
    sentences += [_lead_sentence(current, lead) for lead in leads]
    return Block("Accuracy", sentences)


def _score_sentence(score: Score) -> str:
    scored = "forecasts" if score.kind == LIVE else "backtests"
    sentence = f"Over all steps, {scored} were off by {percent(score.wape)}"
    if score.naive_wape is None:
        return f"{sentence}."
    return f"{sentence}, where repeating the last season was off by {percent(score.naive_wape)}."


def _lead_sentence(current: CurrentForecast, lead: Comparison) -> str:
    rival = "challenger" if lead.model in current.settings.challengers else "external forecast"
    where = " of backtests" if lead.kind == BACKTEST else ""
    periods = counted(lead.record_periods or 0, current.calendar.frequency.noun)
    certainty = "more than chance" if lead.verdict == CLEARLY_BETTER else "within what chance could give"
    return (
        f"The {rival} {lead.model} leads: its errors were {percent(lead.record_gain)} smaller "
        f"over {periods}{where}, which is {certainty}."
    )
