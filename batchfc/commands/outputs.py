"""Keeps the config's outputs up to date. One that fails is tried again by every run."""

import logging
import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from batchfc.config import Config
from batchfc.config.fields import seconds
from batchfc.config.output import Output
from batchfc.config.places import database_key, datasets_of, place_key, real_path
from batchfc.errors import BatchfcError, Locked, StoreError
from batchfc.notify import direct
from batchfc.store import outputs, tables, warehouse
from batchfc.store.database import MAX_SECONDS, SQLITE_OPTIONS, STORE_OPTIONS, resolve_url
from batchfc.util import isolation, secrets
from batchfc.util.atomic import replace_file
from batchfc.util.deadline import NoAnswer, within
from batchfc.util.wording import duration
from batchfc.views.outputs import input_version

from .edits import replace_workbook, was_saved_and_read
from .job import Job

if TYPE_CHECKING:
    from batchfc.export.contents import Contents

log = logging.getLogger(__name__)


def write_outputs(this: Job) -> None:
    """A failure is added to the summary, and stays on record until a later try succeeds."""
    outcomes = [_attempt(this, output) for output in this.config.outputs]
    failures = [failure for failure in outcomes if failure]
    this.summary.failures += failures
    if failures:
        direct.failure(this.config, direct.OUTPUT, "\n".join(failures), this.clock())
    else:
        direct.recovery(this.config, [direct.OUTPUT], this.clock())


def _attempt(this: Job, output: Output) -> str | None:
    """Returns why it failed."""
    try:
        _bring_up_to_date(this, output)
    except (StoreError, Locked):
        raise
    except Exception as error:
        message = secrets.scrub(f"The output {output.place} could not be written: {cause_of(error)}.")
        log.error("%s", message, exc_info=not isinstance(error, OSError | BatchfcError))
        _change(this, output, error=message)
        return message
    return None


def cause_of(error: Exception) -> str:
    if isinstance(error, isolation.ChildFailed):
        return f"the database {error}"
    return str(getattr(error, "strerror", None) or error).rstrip(".")


def _bring_up_to_date(this: Job, output: Output) -> None:
    config = this.config
    with this.store.reading() as connection:
        state = outputs.state(connection, place_key(config, output))
        version = input_version(connection, config, output)
    has_same_input = bool(version) and version == state.version and not state.error
    if has_same_input and _is_intact(this, output):
        return

    found = _contents(this, output)
    content = found.fingerprint()
    if has_same_input or content != state.content or not _is_intact(this, output):
        # Should the run be killed now, the next cannot know what the output holds.
        _change(this, output, version="", content="")
        _write(this, output, found)
        _change(this, output, written_at=this.clock())
        this.summary.outputs.append(output.place)
    _change(this, output, version=version, content=content, error=None)


def _change(this: Job, output: Output, **values: object) -> None:
    with this.store.writing() as connection:
        outputs.change(connection, place_key(this.config, output), **values)


def _is_intact(this: Job, output: Output) -> bool:
    """Whether what was last written is still there."""
    config = this.config
    if output.file:
        path = real_path(config, output.file)
        return path.is_file() and not was_saved_and_read(this.store, config, path)
    target = _target(config, output)
    try:
        # On a thread, as starting a process would cost as much as all the rest of a run without news.
        return within(target.seconds, partial(warehouse.is_there, target))
    except NoAnswer:
        cause = f"the database did not answer within {duration(target.seconds)}"
    except BatchfcError as error:
        cause = secrets.scrub(cause_of(error))
    log.warning("The output %s needs no update, but could not be looked at: %s.", output.place, cause)
    return True


def _contents(this: Job, output: Output) -> "Contents":
    # Only here, as it imports pandas, which a run without news does not need.
    from batchfc.export.contents import Choice, contents

    choice = Choice(output.table, output.model, output.history, output.by, is_wide=output.layout == "wide")
    with this.store.reading() as connection:
        return contents(connection, this.config, choice, datasets_of(this.config, output))


def _write(this: Job, output: Output, found: "Contents") -> None:
    if not output.file:
        target = _target(this.config, output)
        isolation.call(warehouse.replace, target, found.typed(), seconds=target.seconds)
        return
    path = real_path(this.config, output.file)
    _require_writable(path)
    data = found.file_bytes(Path(output.file), typed_parquet=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    if output.is_editable:
        replace_workbook(this.store, this.config, path, data, this.clock())
    else:
        replace_file(path, data)


def _target(config: Config, output: Output) -> warehouse.Target:
    url = resolve_url(str(output.url), config.folder)
    options = SQLITE_OPTIONS if url.get_backend_name() == "sqlite" else STORE_OPTIONS
    return warehouse.Target(url, dict(options), str(output.into), min(seconds(output.timeout), MAX_SECONDS))


def rehearse(config: Config, output: Output) -> None:
    """Raises if the output could not be written, and changes nothing."""
    if output.file:
        _require_writable(real_path(config, output.file))
        return
    is_in_store = database_key(config, str(output.url)) == database_key(config, config.database.url)
    if is_in_store and output.into in tables.metadata.tables:
        raise BatchfcError("batchfc's own database needs that name. Choose another `into`")
    target = _target(config, output)
    if target.file:
        _require_writable(target.file)
    if not target.file or target.file.exists():
        isolation.call(warehouse.rehearse, target, seconds=target.seconds)


def _require_writable(path: Path) -> None:
    if path.is_dir():
        raise BatchfcError("it is a folder")
    folder = next(place for place in path.parents if place.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise BatchfcError(f"{folder} is not a writable folder")
