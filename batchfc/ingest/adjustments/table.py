"""One of the small tables that planners keep, with its series and its rejects."""

from collections.abc import Collection

from batchfc.config import Dataset, Source
from batchfc.domain import ids
from batchfc.ingest.parsing.body import Body, Context
from batchfc.ingest.parsing.header import Header, choose_table, find_header
from batchfc.ingest.sources.cells import Table, fold
from batchfc.util.wording import excerpt


class PlanTable:
    def __init__(
        self,
        groups: list[list[Table]],
        columns: list[str],
        source: Source,
        settings: Dataset,
        context: Context,
        known: Collection[str] | None,
    ) -> None:
        def find(table: Table) -> Header:
            present = {fold(cell) for row in table.head for cell in row}
            options = [[column] if column != "ds" else ["ds", "date", *map(str, settings.time)] for column in columns]
            self.columns = [
                next((column for column in names if fold(column) in present), names[0]) for names in options
            ]
            return find_header(table, self.columns, None, lambda table: 0)

        self.header, self.settings, self.known = choose_table(groups, find), settings, known
        self.body = Body(self.header, source, context)
        self.body.keep(~self.body.misshapen())

    def texts(self, column: str) -> list[str]:
        position = self.header.find(column)
        if position is None:
            return [""] * len(self.body.rows)
        return [ids.tidy(text).replace("\0", "") for text in self.body.column(position).to_pylist()]

    def series(self) -> list[str]:
        """From one column of whole ids, or from the dataset's own id columns. With neither, the only series."""
        for column in ("unique_id", "id"):
            if self.header.find(column) is not None:
                return self.texts(column)
        columns = [str(column) for column in self.settings.id or []]
        if columns and all(self.header.find(column) is not None for column in columns):
            parts = zip(*map(self.texts, columns), strict=True)
            return [ids.join([None if part in ("", ids.ANY) else part for part in row]) for row in parts]
        return [next(iter(self.known)) if self.known and len(self.known) == 1 else ""] * len(self.body.rows)

    def refuse(self, position: int, reason: str) -> None:
        self.body.reject(self.body.rows[[position]], lambda i: reason)

    def is_known(self, position: int, name: str) -> bool:
        if self.known is not None and name not in self.known:
            self.refuse(position, f"there is no series {excerpt(name)}")
            return False
        return True
