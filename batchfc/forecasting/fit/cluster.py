"""A Dask cluster as an executor, whose workers must run the same batchfc as this process."""

import hashlib
import logging
import pickle
import pkgutil
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from batchfc.errors import BatchfcError
from batchfc.util.wording import some

# What workers run, so that looking up BUILD also shows a library that is missing.
from . import workers  # noqa: F401

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

MAX_SECONDS_TO_CONNECT = 30
MAX_SECONDS_FOR_A_WORKER = 300


def _build() -> str:
    """The version and a digest of the code, as two installs from git can differ under one version."""
    package = Path(__file__).parents[2]
    digest = hashlib.sha256()
    for file in sorted(package.rglob("*.py")):
        # Only a wheel has this folder.
        if "_shipped" not in file.relative_to(package).parts:
            digest.update(file.read_bytes())
    return f"{version('batchfc')} ({digest.hexdigest()[:8]})"


# Taken at import, so that a worker which was upgraded but not restarted still shows the code that it runs.
BUILD = _build()
BUILD_NAME = "batchfc.forecasting.fit.cluster:BUILD"


@contextmanager
def connect(address: str) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many tasks it runs at once."""
    with ExitStack() as stack:
        try:
            from distributed import Client

            client = stack.enter_context(Client(address, timeout=MAX_SECONDS_TO_CONNECT, set_as_default=False))
            if not client.nthreads():
                log.info("Waiting up to %d seconds for a Dask worker.", MAX_SECONDS_FOR_A_WORKER)
                client.wait_for_workers(1, timeout=MAX_SECONDS_FOR_A_WORKER)
            _require_same_build(client)
        except ImportError:
            raise BatchfcError(
                "[compute] dask needs batchfc's `dask` extra. Install it, or remove the setting."
            ) from None
        except (OSError, ValueError) as error:
            raise BatchfcError(f"The Dask cluster in [compute] dask cannot be used: {error}") from None
        yield _SealedExecutor(client.get_executor(pure=False)), sum(client.nthreads().values())


def _require_same_build(client: "Client") -> None:
    problems = []
    for worker, build in sorted(client.run(pkgutil.resolve_name, BUILD_NAME, on_error="return").items()):
        if isinstance(build, OSError):
            # It has just died, which a run outlives.
            continue
        if isinstance(build, Exception):
            problems.append(f"{worker} cannot load it ({build})")
        elif build != BUILD:
            problems.append(f"{worker} has {build}")
    if problems:
        raise BatchfcError(
            f"Every Dask worker needs this run's batchfc, {BUILD}: {some(problems)}. "
            "Install the same batchfc there and restart the worker, or remove [compute] dask."
        )


class _SealedExecutor(Executor):
    """Sends each call as bytes that the task itself unpickles.

    A worker that cannot unpickle a task drops its connection, and the task waits for ever. Sealed, the task just fails,
    which matters for a worker that joins after the check. The scheduler then needs no batchfc either.
    """

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        from distributed.protocol.pickle import dumps

        # A local function is pickled whole, where any other would be looked up in batchfc.
        def unseal(build: str, call: bytes) -> Any:
            if pkgutil.resolve_name(BUILD_NAME) != build:
                raise ImportError(f"this Dask worker's batchfc is not {build}")
            return pickle.loads(call)()

        return self._executor.submit(unseal, BUILD, dumps(partial(function, *arguments, **options)))
