"""The forecast under other future drivers, from the current fits. Nothing is stored."""

from sqlalchemy import Connection

from batchfc.config import Config
from batchfc.store import vintages
from batchfc.store.datasets import StoredDataset

from .finishing import Finisher
from .fit.chunks import finish_chunk, pack_chunk, unpack_chunk
from .fit.workers import announce_compiling, fit_on_one_thread
from .inputs import Scenario
from .plan import RunPlan


def forecast_under(
    connection: Connection, config: Config, dataset: StoredDataset, current: vintages.Vintage, scenario: Scenario
) -> Finisher:
    track = vintages.track(connection, dataset.id)
    assert track
    announce_compiling()
    work = RunPlan(connection, config, dataset, track, current.cutoff, refit=False)
    pools = work.train(connection, 1)
    work.inputs.scenario = scenario
    parts = (
        fit_on_one_thread(work.setup, work.load(connection, i), work.most_history) for i in range(len(work.chunks))
    )
    packed = [pack_chunk(finish_chunk(work.setup, [part], pools, track.kind)) for part in parts]
    return Finisher(
        connection, work, lambda number: unpack_chunk(work.setup, packed[number], track.kind), with_overrides=True
    )
