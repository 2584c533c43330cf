"""One of the small tables that planners keep, with its series and its rejects."""

from collections.abc import Collection, Sequence

from batchfc.config import Dataset, Source
from batchfc.domain import ids
from batchfc.domain.workbook import ID_HEADER, REASON_HEADER
from batchfc.errors import SourceError
from batchfc.ingest.parsing.body import Body
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.parsing.header import Header, choose_table, find_header
from batchfc.ingest.sources.cells import Table, fold
from batchfc.util.wording import excerpt

TIME = "ds"
"""Stands for the time column, which may also be called `date`, or as the dataset's is."""

Required = str | tuple[str, ...]
"""A column, or several of which any will do."""


class AdjustmentTable:
    def __init__(
        self,
        groups: list[list[Table]],
        required: Sequence[Required],
        source: Source,
        settings: Dataset,
        context: Context,
        known: Collection[str] | None,
    ) -> None:
        """`known` are the dataset's series. With None, any name passes."""
        self.settings = settings
        self.known = known
        self._required = required
        self.time_column = TIME
        """As this table calls it."""
        self.header = choose_table(groups, self._find_header)
        self.body = Body(self.header, source, context)
        self.body.keep(~self.body.misshapen())

    def _find_header(self, table: Table) -> Header:
        present = {fold(cell) for row in table.head for cell in row}
        if "forecast" in self._required and "forecast" not in present and _has_periods_across(table):
            raise SourceError(
                "it looks like a planner's workbook without its hidden sheet, so edits cannot be told from forecasts; "
                "make them in the workbook that batchfc wrote, and save all of it as .xlsx"
            )

        def first_present(names: Required) -> str:
            choices = (names,) if isinstance(names, str) else names
            return next((name for name in choices if fold(name) in present), choices[0])

        self.time_column = first_present((TIME, "date", *map(str, self.settings.time)))
        columns = [self.time_column if column == TIME else first_present(column) for column in self._required]
        return find_header(table, columns, None, lambda table: 0)

    def texts(self, column: str) -> list[str]:
        """Empty ones if the table has no such column."""
        position = self.header.find(column)
        if position is None:
            return [""] * len(self.body.rows)
        return [ids.tidy(text).replace("\0", "") for text in self.body.column(position).to_pylist()]

    def series(self) -> list[str]:
        """Each row's id: from one column of whole ids, or the dataset's id columns. With neither, the only series."""
        for column in ("unique_id", "id"):
            if self.header.find(column) is not None:
                return self.texts(column)
        columns = [str(column) for column in self.settings.id or []]
        if columns and all(self.header.find(column) is not None for column in columns):
            return [_joined(parts) for parts in zip(*map(self.texts, columns), strict=True)]
        only_series = next(iter(self.known)) if self.known and len(self.known) == 1 else ""
        return [only_series] * len(self.body.rows)

    def refuse(self, position: int, reason: str) -> None:
        self.body.reject(self.body.rows[[position]], lambda i: reason)

    def accepts_series(self, position: int, name: str) -> bool:
        """Whether the dataset has this series. If not, the row becomes a reject."""
        if self.known is not None and name not in self.known:
            self.refuse(position, f"there is no series {excerpt(name)}")
            return False
        return True


def _has_periods_across(table: Table) -> bool:
    return any(ID_HEADER in row and REASON_HEADER in row and any(map(str.isdigit, row[-1])) for row in table.head)


def _joined(parts: Sequence[str]) -> str:
    """An empty part means any, as in a total."""
    return ids.join([None if part in ("", ids.ANY) else part for part in parts])
