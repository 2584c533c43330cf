"""A throwaway PostgreSQL server on loopback."""

import glob
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from . import free_port


def programs():
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self, parent=None, options=()):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="batchfc-postgres-", dir=parent)), free_port()
        self.numbers = itertools.count()
        # The server refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._call("initdb", "--no-sync", "-A", "trust", "-U", "batchfc", "-E", "UTF8", "--locale=C", *options)
        self.control("start")

    def _call(self, program, *arguments):
        command = [programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def control(self, action):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off"
        self._call("pg_ctl", action, "-w", "-m", "immediate", "-l", self.folder / "log", "-o", options)

    def url(self, name):
        return f"postgresql://batchfc@127.0.0.1:{self.port}/{name}"

    def create(self, template="template0"):
        name = f"test{next(self.numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def close(self):
        self.control("stop")
        shutil.rmtree(self.folder)
