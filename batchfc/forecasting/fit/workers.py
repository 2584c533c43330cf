"""Spreads chunks over processes or a Dask cluster, and outlives workers that die."""

import gc
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType

from threadpoolctl import threadpool_limits

from batchfc.config.schema import Compute
from batchfc.domain.window import SeriesInput
from batchfc.errors import BatchfcError
from batchfc.forecasting.spec import FitSpec

from . import cluster
from .fitting import Fitted, failure_reason, fit_chunk, last_resort

log = logging.getLogger(__name__)

# Starting a worker takes about this many seconds, so less work than twice that is done here.
START_UP = 1.5
# Chunks are many small objects without cycles. At Python's usual threshold, collecting takes a tenth of a run.
ALLOCATIONS_A_COLLECTION = 100_000
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


def fit_on_one_thread(setup: FitSpec, chunk: Sequence[SeriesInput], most_history: int) -> Fitted:
    """BLAS threads would fight the other workers, and change the last bits of the results."""
    with threadpool_limits(1):
        return fit_chunk(setup, chunk, most_history)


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
        log.info("Compiling the models for this machine. It takes about 20 seconds, and happens once.")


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
        return self._stack.enter_context(cluster.connect(str(self.compute.dask)))

    def _restart(self) -> None:
        self._stack.close()
        self._executor = None

    def fit(
        self, setup: FitSpec, numbers: Sequence[int], load: Callable[[int], list[SeriesInput]], most_history: int
    ) -> Iterator[tuple[int, list[Fitted]]]:
        """Each chunk's result as it comes. It is in several parts if its series had to be fitted one by one."""
        queue = deque(numbers)
        probe = []
        # The first chunk is fitted here. That compiles the kernels once for all, and shows whether workers would pay.
        while queue and not self.compute.dask and not self._executor:
            number = queue.popleft()
            began = time.monotonic()
            chunk = load(number)
            try:
                parts = [fit_on_one_thread(setup, chunk, most_history)]
            except Exception:
                parts = [self._alone(setup, one, most_history, remote=False) for one in chunk]
            if self.local_count > 1 and (time.monotonic() - began) * len(queue) > 2 * START_UP:
                probe.append((number, parts))
                break
            yield number, parts
        running: dict[Future[Fitted], int] = {}
        suspects: list[int] = []
        while queue or running:
            try:
                pool = self._pool()
                while queue and len(running) <= 2 * self._count + 1:
                    running[pool.submit(fit_on_one_thread, setup, load(queue[0]), most_history)] = queue[0]
                    queue.popleft()
            except RuntimeError:
                # The pool broke since the last result. What it was running is about to fail, and is retried.
                if not running:
                    self._restart()
            if probe:
                yield probe.pop()
            for future in wait(running, return_when=FIRST_COMPLETED).done if running else ():
                number = running.pop(future)
                if future.cancelled() or future.exception():
                    suspects.append(number)
                else:
                    yield number, [future.result()]
        if suspects:
            log.warning("A worker died or failed. Its work is being done again.")
        for number in suspects:
            chunk = load(number)
            try:
                yield number, [self._remote(setup, chunk, most_history)]
            except _Died:
                yield number, [self._alone(setup, one, most_history, remote=True) for one in chunk]

    def _remote(self, setup: FitSpec, chunk: Sequence[SeriesInput], most_history: int) -> Fitted:
        cause = ""
        for _ in range(2):
            pool = self._pool()
            try:
                return pool.submit(fit_on_one_thread, setup, chunk, most_history).result()
            except Exception as error:
                self._restart()
                cause = failure_reason(error)
        raise _Died(cause)

    def _alone(self, setup: FitSpec, one: SeriesInput, most_history: int, remote: bool) -> Fitted:
        try:
            return self._remote(setup, [one], most_history) if remote else fit_on_one_thread(setup, [one], most_history)
        except BatchfcError:
            raise
        except Exception as error:
            return last_resort(setup, one, most_history, str(error) if remote else failure_reason(error))


class _Died(Exception):
    pass
