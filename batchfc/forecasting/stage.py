"""The forecast stage. Finished chunks are kept as they come, so a run that is cut off loses little."""

from datetime import datetime

from batchfc.config import Config
from batchfc.config.stages import PUBLISH, settings_version
from batchfc.domain.window import SeriesInput
from batchfc.models.base import MODELS_VERSION
from batchfc.store import datasets, forecasts, vintages
from batchfc.store.database import Store
from batchfc.store.datasets import Override
from batchfc.util.packing import fingerprint
from batchfc.util.progress import Progress

from .finishing import Finisher
from .fit.chunks import Chunk, finish_chunk, pack_chunk, unpack_chunk
from .fit.training import Pools
from .fit.workers import Workers, announce_compiling
from .plan import RunPlan
from .publish import issue
from .spec import fit_version


def forecast(
    store: Store,
    config: Config,
    name: str,
    run_id: int,
    now: datetime,
    workers: Workers,
    progress: Progress,
    force: bool = False,
    replay_at: int | None = None,
) -> int | None:
    """How many series got a new forecast; None if none was needed. `replay_at` is a cutoff on the replay's track."""
    settings = config.datasets[name]
    with store.writing() as connection:
        dataset = datasets.get(connection, name)
        if dataset.facts.edge is None:
            return None
        edge, plans = dataset.edge if replay_at is None else replay_at, datasets.all_plans(connection, dataset.id)
        track = vintages.ensure_track(connection, dataset.id, vintages.LIVE if replay_at is None else vintages.BACKTEST)
        # An override of a past period has expired, so tidying it away changes nothing.
        unexpired = edge - settings.retirement
        plans["overrides"] = [entry for entry in plans.get("overrides", []) if Override(*entry).last > unexpired]
        version = fingerprint(
            dataset.facts.released,
            edge,
            plans,
            fit_version(config, dataset),
            settings_version(settings, PUBLISH),
            MODELS_VERSION,
        )
        if replay_at is None and not force and dataset.marks.get("forecast") == version:
            return None
        work = RunPlan(connection, config, dataset, track, edge)
        attempt = fingerprint(version, track.current_issue_id, sorted(work.drifting))
        done = forecasts.finished_chunks(connection, track.id, attempt)
    setup, left = work.setup, [number for number in range(len(work.chunks)) if number not in done]

    def load(number: int) -> list[SeriesInput]:
        with store.reading() as connection:
            return work.load(connection, number)

    if left:
        announce_compiling()
        with progress(f"{name}: fitting", sum(len(work.chunks[number]) for number in left)) as advance:
            pools: list[Pools] = []
            for number, parts in workers.fit(setup, left, load, work.most_history):
                # Trained only now, so that the workers are busy meanwhile.
                if not pools:
                    with store.reading() as connection:
                        pools = work.train(connection, workers.local_count)
                packed = pack_chunk(finish_chunk(setup, parts, pools, track.kind))
                with store.writing() as connection:
                    forecasts.add_chunk(connection, track.id, number, attempt, packed)
                advance(len(work.chunks[number]))
        del pools
    # Loading is what notices missing drivers, so it is repeated for the chunks that an earlier run finished.
    for number in done if settings.known_drivers else ():
        load(number)
    with store.writing() as connection:

        def read(number: int) -> Chunk:
            return unpack_chunk(setup, forecasts.chunk(connection, track.id, number), track.kind)

        found = issue(connection, work, Finisher(connection, work, read, with_overrides=replay_at is None), run_id, now)
        forecasts.drop_chunks(connection, track.id)
        track.findings |= (found or {}) | {
            "missing_drivers": work.missing_drivers(),
            "drifting": (edge, sorted(work.drifting)),
            "method": work.method,
        }
        vintages.save_track(connection, track)
        if replay_at is None:
            dataset.marks["forecast"] = version
            datasets.save(connection, dataset)
    return found["series"] if found else None
