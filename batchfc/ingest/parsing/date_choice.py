"""Chooses one form for a whole column of dates, where its texts can be read in several."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from batchfc.errors import SourceError
from batchfc.periods.calendar import Calendar, month_number
from batchfc.periods.frequency import DAILY, DAY, YEARLY
from batchfc.util.arrays import Ints

from .date_forms import (
    CERTAIN,
    DAY_FIRST,
    FISCAL,
    KW_QUARTER,
    KW_WEEK,
    MONTH_FIRST,
    SERIAL,
    UNIX,
    YEAR_FIRST,
    YEAR_MONTH,
    YEAR_QUARTER,
    YEAR_WEEK,
    Moment,
    grain_of,
)

# A family is the forms that compete for the same texts. One form of each is chosen.
Family = tuple[str, ...]
ORDERS = (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)
LABEL_FAMILIES = ((YEAR_MONTH, FISCAL, YEAR_WEEK), (KW_WEEK, KW_QUARTER))
NUMBER_FAMILIES = ((SERIAL, YEAR_QUARTER), (UNIX,))

# A stray number in a column of real dates is a mistake or a note, not a serial.
MIN_SHARE_OF_NUMBERS = 0.05
# A typo or two must not decide the order, so one that reads nearly as many texts as the best is considered too.
MIN_SHARE_OF_BEST = 0.95
# An order wins by its regularity, which runs from 0 to 1, only with this much, and this far ahead of the next.
MIN_REGULARITY = 0.8
CLEAR_LEAD = 0.4
# From Friday to Monday.
MAX_DAYS_BETWEEN_FINER_ROWS = 3


@dataclass
class FormChooser:
    texts: list[str]
    """The column's distinct dates."""
    readings: list[dict[str, Moment]]
    """What each of them means, by form."""
    calendar: Calendar
    finer_rows: bool

    def choose(self, given_order: str | None, hint: str | None) -> list[str]:
        """The forms to read the column in. `given_order` is the config's, and `hint` that of earlier files."""
        forms = [given_order or self._choose_order(hint)]
        forms += [self._choose_by_grain(family) for family in LABEL_FAMILIES]
        forms += [self._choose_by_grain(family) for family in NUMBER_FAMILIES if not self._are_strays(family)]
        return [CERTAIN, *filter(None, forms)]

    def _counts(self, family: Family) -> dict[str, int]:
        """How many texts each form reads, in the family's order, and without the forms that read none."""
        counts = Counter(form for found in self.readings for form in found)
        return {form: counts[form] for form in family if counts[form]}

    def _moments(self, form: str) -> list[Moment]:
        return [found[form] for found in self.readings if form in found]

    def _are_strays(self, family: Family) -> bool:
        dated = sum(map(bool, self.readings))
        return max(self._counts(family).values(), default=0) < MIN_SHARE_OF_NUMBERS * dated

    def _choose_by_grain(self, family: Family) -> str | None:
        """Of the forms that read the most texts, the one that names the dataset's periods, or else the first."""
        counts = self._counts(family)
        if not counts:
            return None
        best = [form for form, count in counts.items() if count == max(counts.values())]
        for form in best:
            if self._moments(form)[0].grain == grain_of(self.calendar.frequency):
                return form
        return best[0]

    def _choose_order(self, hint: str | None) -> str | None:
        counts = self._counts(ORDERS)
        if not counts:
            return None
        most = max(counts.values())
        best = [order for order, count in counts.items() if count == most]
        nearly_most = min(MIN_SHARE_OF_BEST * most, most - 1)
        regularity = {order: self._regularity(order) for order, count in counts.items() if count >= nearly_most}

        if hint != YEAR_FIRST and _rules_out_year_first(best, regularity):
            best = [order for order in best if order != YEAR_FIRST]
            regularity.pop(YEAR_FIRST, None)
        if order := _clearly_most_regular(regularity):
            return order
        if len(best) == 1:
            return best[0]
        if hint in best:
            return hint
        self._refuse_if_orders_differ(best)
        # Nothing is learnt from dates such as 01/01/2020, so no order is passed on to the next file.
        self._make_certain(best[0])
        return None

    def _regularity(self, order: str) -> float:
        days = np.array([moment.day for moment in self._moments(order)], dtype=np.int64)
        return _regularity(np.unique(days), self.calendar, self.finer_rows)

    def _refuse_if_orders_differ(self, orders: list[str]) -> None:
        for text, found in zip(self.texts, self.readings, strict=True):
            if len({found.get(order) for order in orders}) > 1:
                choices = " or ".join(f'date_format = "{order}"' for order in orders)
                raise SourceError(f"dates such as {text.strip()!r} can be read in more than one order; set {choices}")

    def _make_certain(self, order: str) -> None:
        for found in self.readings:
            if order in found:
                found[CERTAIN] = found[order]


def _rules_out_year_first(best: list[str], regularity: dict[str, float]) -> bool:
    """Hardly anyone puts a two-digit year first, so that order needs to fit clearly better than the usual two."""
    needed = regularity.get(YEAR_FIRST, 0) - CLEAR_LEAD
    return any(regularity[order] >= needed for order in best if order != YEAR_FIRST)


def _clearly_most_regular(regularity: dict[str, float]) -> str | None:
    leader, *others = sorted(regularity, key=lambda order: -regularity[order])
    if not others:
        return leader
    is_clear = regularity[others[0]] <= regularity[leader] - CLEAR_LEAD
    return leader if is_clear and regularity[leader] >= MIN_REGULARITY else None


def _regularity(days: Ints, calendar: Calendar, finer_rows: bool) -> float:
    """From 0 to 1, how well these distinct, sorted days suit the frequency."""
    frequency = DAILY if calendar.frequency.sub_daily else calendar.frequency
    by_days = Calendar(frequency, week_start=calendar.week_start, year_start=calendar.year_start)
    steps = np.diff(by_days.period(days * DAY))
    consecutive = float(np.mean(steps == 1)) if len(steps) else 0.0
    if finer_rows and len(steps):
        close_together = float(np.mean(np.diff(days) <= MAX_DAYS_BETWEEN_FINER_ROWS))
        return max(consecutive, close_together)
    if frequency.months and not (steps == 0).any():
        first_or_last_of_month = month_number(days - 1) != month_number(days + 1)
        if first_or_last_of_month.all():
            return 1.0
        if frequency is YEARLY:
            # Years follow one another whichever way day and month are read, so that says less.
            return consecutive / 2
    return consecutive
