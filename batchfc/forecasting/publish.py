"""Writes finished chunks as issues, and makes the last one current. The caller commits all of it at once."""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from itertools import repeat
from typing import Any

import numpy as np
from sqlalchemy import Connection

from batchfc.domain.batch import PUBLISHED, ForecastBatch
from batchfc.store import forecasts, vintages
from batchfc.store.history import stored_sheets
from batchfc.util.packing import pack, to_json

from .finishing import Finished
from .fit.fitting import FAILED, SCENARIOS
from .plan import RunPlan
from .postprocess.adjust import Reasons
from .postprocess.changes import explain_changes

STANDARD_LEVELS = (80.0, 95.0)


def published_rows(
    sheet: ForecastBatch, issue_id: int, reasons: Reasons, model: str = PUBLISHED
) -> list[tuple[Any, ...]]:
    """As the `forecasts` table has them."""
    sheet = sheet.rows(np.argsort(sheet.keys))
    rows, steps = np.nonzero(~np.isnan(sheet.line(model)))
    keys, origins = sheet.keys[rows].tolist(), sheet.origins[rows].tolist()
    bounds = {level: [side[rows, steps].tolist() for side in sheet.bounds(model, level)] for level in sheet.levels}
    standard = [side for level in STANDARD_LEVELS for side in bounds.pop(level)]
    extra = {
        f"{name}_{level:g}": side
        for level, sides in bounds.items()
        for name, side in zip(("lo", "hi"), sides, strict=True)
    }
    others = (
        (to_json(dict(zip(extra, row, strict=True))) for row in zip(*extra.values(), strict=True))
        if extra
        else repeat(None)
    )
    why = map(reasons.get, zip(keys, sheet.targets[rows, steps].tolist(), strict=True)) if reasons else repeat(None)
    points = sheet.line(model)[rows, steps].tolist()
    return list(zip(repeat(issue_id), keys, (steps + 1).tolist(), origins, points, *standard, others, why))


def issue(
    connection: Connection, work: RunPlan, finished: Iterable[Finished], run_id: int, now: datetime
) -> dict[str, Any] | None:
    """What it found on the way, or None if the forecast is the same as the current one and nothing was written."""
    setup, track, final = work.setup, work.track, len(work.setup.cutoffs) - 1
    savepoint, digest = (
        connection.begin_nested(),
        hashlib.sha256(to_json([work.edge, list(setup.models), setup.levels]).encode()),
    )
    shared = {
        "track_id": track.id,
        "run_id": run_id,
        "issued_at": now,
        "models": list(setup.models),
        "levels": setup.levels,
    }
    ids = [
        vintages.add(
            connection,
            **shared,
            kind=track.kind if i == final else vintages.BACKTEST,
            cutoff=cutoff.period,
            steps=cutoff.steps,
            digest="",
            knew_drivers=bool(setup.known_drivers) and (i < final or track.kind == vintages.BACKTEST),
        )
        for i, cutoff in enumerate(setup.cutoffs)
    ]
    changes, widths, count = [], {}, 0
    setbacks: dict[tuple[str, str], dict[str, Any]] = {}
    for done in finished:
        chunk = done.chunk
        for i, sheet in chunk.sheets.items():
            if i <= final:
                rows, paths = published_rows(sheet, ids[i], done.reasons if i == final else {}), sheet.path_rows(ids[i])
                plain = len(sheet.levels) == len(STANDARD_LEVELS) and not (i == final and done.reasons)
                forecasts.add(connection, (row[:-2] for row in rows) if plain else rows, paths)
                widths[i] = sheet.widths
        if (live := chunk.sheets.get(final)) is None or done.unadjusted is None:
            continue
        for path in paths:
            digest.update(b"%d %d" % path[1:3] + path[4])
        digest.update("".join(repr((row[1:3], row[-1])) for row in rows if row[-1] is not None).encode())
        count += len(paths)
        forecasts.add_fits(connection, ((ids[final], *item) for item in chunk.states.items()))
        forecasts.save_inputs_seen(connection, track.id, chunk.seen)
        for before in stored_sheets(
            connection, [work.current] if work.current and work.current.widths else [], live.keys.tolist()
        ):
            changes += explain_changes(
                before, live, done.unadjusted, [chunk.sheets.get(final + 1 + j) for j in range(SCENARIOS)]
            )
        for key, model, status, reason in chunk.setbacks:
            setbacks.setdefault((model, status), {"count": 0, "series": key, "reason": reason})["count"] += 1
    if work.current and not work.starts_over and work.current.digest == digest.hexdigest():
        savepoint.rollback()
        return None
    for i, own in widths.items():
        vintages.complete(connection, ids[i], pack(np.asarray(own)), digest.hexdigest() if i == final else "")
    forecasts.save_changes(connection, track.id, changes)
    savepoint.commit()
    track.current_issue_id = ids[final]
    if work.starts_over and track.kind == vintages.LIVE:
        vintages.retire_backtests(connection, track, before=ids[0])
        track.findings["first_issue"] = ids[0]
    # A default member that does not suit a series is routine. A listed one that suits no series is a mistake.
    listed = work.settings.models or []
    failures = {
        model: found
        for (model, status), found in setbacks.items()
        if status == FAILED or (model in (*listed, setup.publish) and found["count"] == count)
    }
    return {"series": count, "failures": failures}
