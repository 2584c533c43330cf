"""Compact forms of arrays and plain data, for the store and for versions."""

import hashlib
from typing import Any

import numpy as np
import pydantic_core

from .arrays import Floats


def to_json(value: Any) -> str:
    return pydantic_core.to_json(value, inf_nan_mode="null").decode()


def from_json(text: str | bytes) -> Any:
    return pydantic_core.from_json(text)


def pack(values: Floats) -> bytes:
    return np.asarray(values, dtype="<f8").tobytes()


def unpack(packed: bytes) -> Floats:
    return np.frombuffer(packed, dtype="<f8")


def compress(data: bytes) -> bytes:
    """Zstandard, after eight bytes for the size."""
    import pyarrow as pa

    return len(data).to_bytes(8, "little") + pa.compress(data, "zstd", asbytes=True)


def decompress(packed: bytes) -> bytes:
    import pyarrow as pa

    return pa.decompress(packed[8:], int.from_bytes(packed[:8], "little"), "zstd", asbytes=True)


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(to_json(parts).encode()).hexdigest()[:24]


def seed_from(*parts: str | int) -> int:
    return int(fingerprint(*parts)[:7], 16)
