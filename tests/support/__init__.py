"""Real parts for tests and benchmarks: a PostgreSQL server, an SMTP server, a web server, and a project folder."""

import os
import socket

import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def require(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed, so its tests did not run")
    return found
