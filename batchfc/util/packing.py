"""Compact forms of arrays and plain data, for the store and for versions."""

import hashlib
from typing import Any

import numpy as np
import pydantic_core

from .arrays import Floats

BYTES_PER_NUMBER = 8
SIZE_BYTES = 8
FINGERPRINT_DIGITS = 24
SEED_DIGITS = 7


def to_json(value: Any) -> str:
    return pydantic_core.to_json(value, inf_nan_mode="null").decode()


def from_json(text: str | bytes) -> Any:
    return pydantic_core.from_json(text)


def pack(values: Floats) -> bytes:
    return np.asarray(values, dtype="<f8").tobytes()


def unpack(packed: bytes) -> Floats:
    return np.frombuffer(packed, dtype="<f8")


def compress(data: bytes) -> bytes:
    """The size of the data, which decompressing needs, followed by the data in Zstandard."""
    import pyarrow as pa

    return len(data).to_bytes(SIZE_BYTES, "little") + pa.compress(data, "zstd", asbytes=True)


def decompress(packed: bytes) -> bytes:
    import pyarrow as pa

    size = int.from_bytes(packed[:SIZE_BYTES], "little")
    return pa.decompress(packed[SIZE_BYTES:], size, "zstd", asbytes=True)


def fingerprint(*parts: Any) -> str:
    """A short text that changes when any of the parts does."""
    return hashlib.sha256(to_json(parts).encode()).hexdigest()[:FINGERPRINT_DIGITS]


def seed_from(*parts: str | int) -> int:
    """A random seed that is the same in every process and run."""
    return int(fingerprint(*parts)[:SEED_DIGITS], 16)
