"""Reads the files of one kind of adjustment."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from batchfc.config import Dataset, Source
from batchfc.domain.adjustments import Adjustments
from batchfc.domain.workbook import file_digest
from batchfc.errors import SourceError
from batchfc.ingest.parsing.context import Context
from batchfc.ingest.sources.containers import tables_in

from . import workbook
from .days import read_events, read_exclusions
from .lifecycle import read_lifecycle
from .overrides import read_overrides
from .reading import AdjustmentsRead
from .stock import read_stock
from .table import TIME, AdjustmentTable, Required


class _Format(NamedTuple):
    required_columns: Sequence[Required]
    read: Callable[[AdjustmentTable], Adjustments]


_FORMATS = {
    "overrides": _Format([TIME, "forecast"], lambda table: Adjustments(overrides=read_overrides(table))),
    "exclude": _Format(["from", "to"], lambda table: Adjustments(exclude=read_exclusions(table))),
    "lifecycle": _Format([("end", "start", "like")], read_lifecycle),
    "events": _Format(["name", TIME], lambda table: Adjustments(events=read_events(table))),
    "stock": _Format(["on_hand"], lambda table: Adjustments(stock=read_stock(table))),
}


def read_files(
    kind: str, contents: Mapping[str, bytes], owner: workbook.Owner, context: Context, known: Collection[str] | None
) -> AdjustmentsRead:
    """`contents` has each file's bytes, by its name."""
    settings = owner.config.datasets[owner.name]
    source = _source(settings, str(getattr(settings, kind)))
    required_columns, read_table = _FORMATS[kind]
    adjustments = Adjustments()
    rejects = {}
    copies = []
    for file, data in contents.items():
        try:
            groups = tables_in(data, source)
            if kind == "overrides" and workbook.is_editable(groups):
                copies.append(workbook.read_copy(data, groups, owner, context, known))
                rejects[file] = copies[-1].rejects
                continue
            table = AdjustmentTable(groups, required_columns, source, settings, context, known)
            _extend(adjustments, read_table(table))
        except SourceError as error:
            raise SourceError(f"{file}: {error}.") from None
        rejects[file] = sorted(table.body.rejects.items())
    adjustments.overrides += workbook.overrides_of(copies, beside_tables=len(copies) < len(rejects))
    digests = [file_digest(data) for file, data in contents.items() if not rejects[file]]
    return AdjustmentsRead(adjustments, rejects, digests)


def _source(settings: Dataset, pattern: str) -> Source:
    """The files follow the dataset's order of day and month, but not an exact format of its dates."""
    date_format = settings.date_format
    if date_format and "%" not in date_format:
        return Source(source=pattern, date_format=date_format)
    return Source(source=pattern)


def _extend(adjustments: Adjustments, more: Adjustments) -> None:
    adjustments.overrides += more.overrides
    adjustments.exclude += more.exclude
    adjustments.lifecycle |= more.lifecycle
    adjustments.launches |= more.launches
    adjustments.events += more.events
    adjustments.stock |= more.stock
