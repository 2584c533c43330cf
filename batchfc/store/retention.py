"""Pruning, which keeps the cost of a run and the size of the store from growing faster than they must."""

from datetime import datetime

from sqlalchemy import Connection, delete, select, update

from . import tables as t
from .bulk import batches
from .outbox import UNDELIVERED
from .vintages import HAS_FITS, Track

# The current fits, those to warm-start from, and two more to fall back on after a retraction.
CUTOFFS_WITH_FITS = 4
# Whatever their cutoffs, and even if they were retracted.
NEWEST_VINTAGES_WITH_FITS = 2


def prune_paths(connection: Connection, track: Track, oldest_period: int) -> None:
    """Drops the models' paths of vintages that end before this period. Their published rows stay."""
    c = t.issues.c
    expired = select(c.id).where(
        c.track_id == track.id,
        c.widths.is_not(None),
        c.id != track.current_issue_id,
        c.cutoff + c.steps < oldest_period,
    )
    for ids in batches(connection.scalars(expired).all()):
        connection.execute(delete(t.paths).where(t.paths.c.issue_id.in_(ids)))
        connection.execute(update(t.issues).where(c.id.in_(ids)).values(widths=None))


def prune_fits(connection: Connection, track: Track) -> None:
    """Drops all but those that a later run may start from."""
    c = t.issues.c
    query = select(c.id, c.cutoff, c.retraction_id).where(c.track_id == track.id, HAS_FITS)
    fitted = connection.execute(query.order_by(c.id)).all()
    newest_of_cutoff = {vintage.cutoff: vintage.id for vintage in fitted if vintage.retraction_id is None}
    kept = {track.current_issue_id}
    kept.update(sorted(newest_of_cutoff.values())[-CUTOFFS_WITH_FITS:])
    kept.update(vintage.id for vintage in fitted[-NEWEST_VINTAGES_WITH_FITS:])
    dropped = [vintage.id for vintage in fitted if vintage.id not in kept]
    connection.execute(delete(t.fits).where(t.fits.c.issue_id.in_(dropped)))


def thin_forecasts(connection: Connection, track: Track, last_run_id: int, keep_one_in: int) -> None:
    """Drops most cutoffs' vintages, up to this run's. One that still has its paths is being scored, and stays."""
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
    connection.execute(delete(t.outbox).where(c.created_at < created_before, c.status.not_in(UNDELIVERED)))
