"""Pruning, which keeps the cost of a run and the size of the store from growing faster than they must."""

from datetime import datetime

from sqlalchemy import Connection, delete, select, update

from . import tables as t
from .bulk import batches
from .outbox import REFUSED, WAITING
from .vintages import Track

# The current fits, those to warm-start from, and two more to fall back on after a retraction.
FITS_KEPT = 4


def prune_track(connection: Connection, track: Track, oldest_period: int) -> None:
    """Drop the members' paths of issues that end before this period, and all but the newest fits."""
    c = t.issues.c
    own = select(c.id).where(c.track_id == track.id, c.widths.is_not(None), c.id != track.current_issue_id)
    for ids in batches(connection.scalars(own.where(c.cutoff + c.steps < oldest_period)).all()):
        connection.execute(delete(t.paths).where(t.paths.c.issue_id.in_(ids)))
        connection.execute(update(t.issues).where(c.id.in_(ids)).values(widths=None))
    has_fits = select(t.fits.c.issue_id).where(t.fits.c.issue_id == c.id).exists()
    fitted = connection.execute(
        select(c.id, c.cutoff, c.retraction_id).where(c.track_id == track.id, has_fits).order_by(c.id)
    ).all()
    newest_of_cutoff = {row.cutoff: row.id for row in fitted if row.retraction_id is None}
    kept = {*sorted(newest_of_cutoff.values())[-FITS_KEPT:], *(row.id for row in fitted[-2:]), track.current_issue_id}
    connection.execute(delete(t.fits).where(t.fits.c.issue_id.in_([row.id for row in fitted if row.id not in kept])))


def thin_forecasts(connection: Connection, track: Track, last_run_id: int, keep_one_in: int) -> None:
    """Those up to this run's, and only if their paths are gone, so nothing that is still being scored."""
    c = t.issues.c
    old = select(c.id).where(
        c.track_id == track.id, c.widths.is_(None), c.run_id <= last_run_id, c.cutoff % keep_one_in != 0
    )
    for ids in batches(connection.scalars(old).all()):
        for table in (t.forecasts, t.fits):
            connection.execute(delete(table).where(table.c.issue_id.in_(ids)))
        connection.execute(delete(t.issues).where(c.id.in_(ids)))


def prune_outbox(connection: Connection, created_before: datetime) -> None:
    c = t.outbox.c
    connection.execute(delete(t.outbox).where(c.created_at < created_before, c.status.not_in([WAITING, REFUSED])))
