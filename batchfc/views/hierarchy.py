"""From a hierarchy's total to the series behind its miss."""

from dataclasses import dataclass

import numpy as np

from batchfc.domain import ids
from batchfc.domain.alerts import BIAS, SUDDEN_MISS
from batchfc.report.series_page import SeriesPage, SeriesPages
from batchfc.store import forecasts, vintages
from batchfc.store.bulk import batches

MAX_PARTS = 12


@dataclass
class Part:
    key: int
    name: str
    actual: float
    forecast: float

    @property
    def miss(self) -> float:
        return self.actual - self.forecast


class DrillDown:
    def __init__(self, pages: SeriesPages) -> None:
        self.pages, settings = pages, pages.settings
        levels = settings.hierarchy_positions
        self.parent: dict[str, str] = {}
        self.children: dict[str, set[str]] = {}
        self.leaves: dict[str, set[str]] = {}
        for one in pages.listed.values() if levels else ():
            child = one.name
            for total in [] if one.is_total else ids.ancestors(one.name, settings.id_width, levels):
                self.children.setdefault(total, set()).add(child)
                self.leaves.setdefault(total, set()).add(one.name)
                self.parent[child], child = total, total
        self._parts: dict[int, dict[str, Part]] = {}

    def of(self, page: SeriesPage) -> tuple[str, dict[str, list[Part]]] | None:
        """The period of its open drift alert, or else the last one, and the largest misses in it at two levels."""
        if page.name not in self.children:
            return None
        missed = (
            a.period
            for a in page.alerts
            if a.rule in (SUDDEN_MISS, BIAS) and not a.resolved_at and a.period is not None
        )
        period = next(missed, self.pages.issue.cutoff)
        parts, levels = self._in(period), {"Its parts": self.children[page.name]}
        if self.leaves[page.name] != self.children[page.name]:
            levels["The series at the bottom"] = self.leaves[page.name]
        ranked = {
            title: sorted((parts[n] for n in sorted(names) if n in parts), key=lambda p: -abs(p.miss))
            for title, names in levels.items()
        }
        return self.pages.calendar.name(period), {title: own[:MAX_PARTS] for title, own in ranked.items()}

    def _in(self, period: int) -> dict[str, Part]:
        if period not in self._parts:
            connection, listed = self.pages.connection, self.pages.listed
            before = vintages.reaching(connection, self.pages.track.id, period, period)
            expected = (
                forecasts.for_period(connection, max(before, key=lambda i: (i.cutoff, i.id)).id, period)
                if before
                else {}
            )
            self._parts[period] = {}
            for batch in batches([listed[key] for key in expected if key in listed], 2000):
                values = self.pages.panel.recorded(batch, period, period)[:, 0].tolist()
                known = ((one, value) for one, value in zip(batch, values, strict=True) if not np.isnan(value))
                self._parts[period] |= {
                    one.name: Part(one.key, one.name, value, expected[one.key]) for one, value in known
                }
        return self._parts[period]
