"""A plan in, forecasts out. Runs, replays, what-ifs and the Python call all take this path, and it needs no store."""

from collections.abc import Iterator

from batchfc.util.progress import Progress, silent

from .checkpoint import Checkpoint, joined
from .fit.series_input import SeriesInput
from .fit.training import Trainings, trainers
from .fit.workers import Workers, announce_compiling
from .inputs import Scenario, load_chunk
from .own.functions import call_functions
from .plan import RunPlan
from .postprocess.finish import FinishedChunk, finish
from .postprocess.members import complete_chunk


def forecast(
    plan: RunPlan,
    workers: Workers,
    checkpoint: Checkpoint | None = None,
    progress: Progress = silent,
    scenario: Scenario | None = None,
) -> Iterator[FinishedChunk]:
    """Fits every series before it returns. Each chunk is then reconciled and calibrated as it is asked for."""
    checkpoint = checkpoint or Checkpoint()
    _fit(plan, workers, checkpoint, progress, scenario or {})
    return finish(plan, checkpoint)


def _fit(plan: RunPlan, workers: Workers, checkpoint: Checkpoint, progress: Progress, scenario: Scenario) -> None:
    done = checkpoint.numbers()
    left = [number for number in range(len(plan.chunks)) if number not in done]
    if not left:
        return

    trainings = Trainings(plan, checkpoint, lambda: workers.local_count)

    def load(number: int) -> list[SeriesInput]:
        chunk = load_chunk(plan, plan.chunks[number], scenario)
        for series in chunk:
            series.fresh_effects = trainings.effects.pop(series.key, {})
        return chunk

    answers = call_functions(plan, workers, progress, scenario)
    announce_compiling()
    trained = None
    series_count = sum(len(plan.chunks[number]) for number in left)
    with trainers(plan.spec) as models, progress(f"{plan.panel.name}: fitting", series_count) as advance:
        for number, parts in workers.fit(plan.spec, left, load):
            # Trained only now, so that the workers are busy meanwhile.
            if trained is None:
                trained = trainings.of(models)
            checkpoint.save(number, joined(complete_chunk(plan.spec, part, trained, answers) for part in parts))
            advance(len(plan.chunks[number]))
