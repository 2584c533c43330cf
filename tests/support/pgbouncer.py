"""A throwaway PgBouncer in transaction mode, whose clients share its few connections to the server."""

import shutil
import subprocess
from contextlib import contextmanager

from . import free_port

SETTINGS = """
[databases]
* = host=127.0.0.1 port={server_port} user=batchfc

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {size}
"""


def program():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


@contextmanager
def pooled(server, url, size=1):
    """Yields the URL of the same database through the pooler."""
    port = free_port()
    settings = server.folder / f"pgbouncer-{port}.ini"
    settings.write_text(SETTINGS.format(server_port=server.port, port=port, size=size))
    settings.chmod(0o644)
    with subprocess.Popen([program(), settings], user=server.user, stderr=subprocess.PIPE, text=True) as pooler:
        try:
            if not any("process up" in line for line in pooler.stderr):
                raise RuntimeError("PgBouncer did not start")
            yield url.replace(f":{server.port}/", f":{port}/")
        finally:
            pooler.kill()
