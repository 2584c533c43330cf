"""Spreads chunks over processes or a Dask cluster, and outlives workers that die."""

import gc
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from types import TracebackType
from typing import NamedTuple, TypeVar

from batchfc.config.schema import Compute
from batchfc.domain.fits import failure_reason
from batchfc.errors import BatchfcError
from batchfc.forecasting.spec import FitSpec
from batchfc.util.isolation import ONE_THREAD
from batchfc.util.process import ALLOCATIONS_A_COLLECTION

from .fitting import Fitted, fit_chunk, last_resort
from .series_input import SeriesInput
from .threads import one_thread

log = logging.getLogger(__name__)

# Starting a worker takes about this many seconds, so less work than twice that is done here.
START_UP_SECONDS = 1.5
CHUNKS_PER_WORKER = 2
MAX_ATTEMPTS = 2


T = TypeVar("T")
Load = Callable[[int], list[SeriesInput]]


class Result(NamedTuple):
    number: int
    parts: list[Fitted]
    """Several, if the chunk's series had to be fitted one by one."""


def fit_on_one_thread(spec: FitSpec, chunk: Sequence[SeriesInput]) -> Fitted:
    with one_thread():
        return fit_chunk(spec, chunk)


def _start_worker(parent: int) -> None:
    """A run that is killed cannot stop its workers, so they watch for that themselves."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    gc.set_threshold(ALLOCATIONS_A_COLLECTION)


def announce_compiling() -> None:
    from batchfc.models.kernels import jit

    if not jit.CACHE_FOLDER:
        log.warning("No cache folder is writable, so each run compiles the models again. Set NUMBA_CACHE_DIR to one.")
    elif not any(Path(jit.CACHE_FOLDER).glob(f"{Path(jit.__file__).parent.name}_*/*.nbi")):
        log.info("Compiling the models for this machine. It takes about half a minute, and happens once.")


class Workers:
    def __init__(self, compute: Compute) -> None:
        self.compute = compute
        self._stack = ExitStack()
        self._executor: Executor | None = None
        self._count = 0

    def __enter__(self) -> "Workers":
        self._usual_threshold = gc.get_threshold()
        gc.set_threshold(ALLOCATIONS_A_COLLECTION)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        gc.set_threshold(*self._usual_threshold)
        self._stack.close()

    @property
    def local_count(self) -> int:
        from joblib import cpu_count

        return self.compute.workers or cpu_count()

    def _pool(self) -> Executor:
        if self._executor is None:
            self._executor, self._count = self._cluster() if self.compute.dask else self._processes()
        return self._executor

    def _processes(self) -> tuple[Executor, int]:
        from joblib.externals.loky import ProcessPoolExecutor

        pool = ProcessPoolExecutor(self.local_count, initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD)
        self._stack.callback(pool.shutdown, kill_workers=True)
        return pool, self.local_count

    def _cluster(self) -> tuple[Executor, int]:
        # Only here, as it takes a digest of all the source.
        from . import cluster

        return self._stack.enter_context(cluster.connect(str(self.compute.dask)))

    def _restart(self) -> None:
        self._stack.close()
        self._executor = None

    @property
    def count(self) -> int:
        """How many jobs run at once."""
        if self.compute.dask:
            self._pool()
            return self._count
        return self.local_count

    def each(self, jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
        """What the jobs return, as they end. The next is taken when a worker is free. One that fails is done here."""
        if self.count == 1 and not self.compute.dask:
            yield from (job() for job in jobs)
            return
        jobs = iter(jobs)
        running: dict[Future[T], Callable[[], T]] = {}
        while True:
            for job in islice(jobs, self.count - len(running)):
                running[self._started(job)] = job
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job = running.pop(future)
                if future.cancelled() or future.exception():
                    log.warning("A worker died or failed. Its work is being done again.")
                    yield job()
                else:
                    yield future.result()

    def _started(self, job: Callable[[], T]) -> Future[T]:
        try:
            return self._pool().submit(job)
        except RuntimeError:
            # The pool broke since the last result.
            self._restart()
            return self._pool().submit(job)

    def fit(self, spec: FitSpec, numbers: Sequence[int], load: Load) -> Iterator[Result]:
        """Each chunk's result as it comes."""
        queue = deque(numbers)
        held_back = None
        # The first chunk is fitted here. That compiles the kernels once for all, and shows whether workers would pay.
        while queue and not self.compute.dask and not self._executor:
            number = queue.popleft()
            began = time.monotonic()
            result = Result(number, self._fit_here(spec, load(number)))
            seconds_left = (time.monotonic() - began) * len(queue)
            if seconds_left > 2 * START_UP_SECONDS and self.local_count > 1:
                held_back = result
                break
            yield result

        running: dict[Future[Fitted], int] = {}
        failed = []
        while queue or running:
            self._submit(spec, queue, running, load)
            # The caller takes a while over its first result, so the workers get their chunks before that.
            if held_back:
                yield held_back
                held_back = None
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                number = running.pop(future)
                if future.cancelled() or future.exception():
                    failed.append(number)
                else:
                    yield Result(number, [future.result()])
        if failed:
            log.warning("A worker died or failed. Its work is being done again.")
        for number in failed:
            yield Result(number, self._fit_again(spec, load(number)))

    def _submit(self, spec: FitSpec, queue: deque[int], running: dict[Future[Fitted], int], load: Load) -> None:
        try:
            pool = self._pool()
            while queue and len(running) < CHUNKS_PER_WORKER * (self._count + 1):
                future = pool.submit(fit_on_one_thread, spec, load(queue[0]))
                running[future] = queue.popleft()
        except RuntimeError:
            # The pool broke since the last result. What it was running is about to fail, and is retried.
            if not running:
                self._restart()

    def _fit_here(self, spec: FitSpec, chunk: Sequence[SeriesInput]) -> list[Fitted]:
        try:
            return [fit_on_one_thread(spec, chunk)]
        except Exception:
            return [_alone(fit_on_one_thread, spec, series) for series in chunk]

    def _fit_again(self, spec: FitSpec, chunk: Sequence[SeriesInput]) -> list[Fitted]:
        try:
            return [self._fit_on_a_worker(spec, chunk)]
        except _WorkerFailed:
            return [_alone(self._fit_on_a_worker, spec, series) for series in chunk]

    def _fit_on_a_worker(self, spec: FitSpec, chunk: Sequence[SeriesInput]) -> Fitted:
        cause = ""
        for _ in range(MAX_ATTEMPTS):
            pool = self._pool()
            try:
                return pool.submit(fit_on_one_thread, spec, chunk).result()
            except Exception as error:
                self._restart()
                cause = failure_reason(error)
        raise _WorkerFailed(cause)


class _WorkerFailed(Exception):
    pass


def _alone(fit: Callable[[FitSpec, Sequence[SeriesInput]], Fitted], spec: FitSpec, series: SeriesInput) -> Fitted:
    """So that a series that breaks its chunk costs only its own forecast."""
    try:
        return fit(spec, [series])
    except BatchfcError:
        raise
    except _WorkerFailed as error:
        return last_resort(spec, series, str(error))
    except Exception as error:
        return last_resort(spec, series, failure_reason(error))
