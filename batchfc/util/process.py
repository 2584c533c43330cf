"""Settings for a process that is batchfc's own, without which the runtime takes a large share of a command's time."""

import atexit
import gc
import os

# Imports and runs make many objects and few cycles. At Python's usual threshold, collecting is a fifth of a short run.
# All the libraries together stay below this.
ALLOCATIONS_A_COLLECTION = 1_000_000
# OpenBLAS starts a thread a core, and each spins for 2 to this power of cycles before it sleeps. Its default is 28.
IDLE_CYCLES_EXPONENT = "16"


def tune() -> None:
    """Call it before NumPy is imported."""
    gc.set_threshold(ALLOCATIONS_A_COLLECTION)
    # Otherwise Python ends by collecting every module's objects, which the system frees anyway.
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", IDLE_CYCLES_EXPONENT)
