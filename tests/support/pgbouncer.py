"""A PgBouncer of the tests' own, in transaction mode, before a `PostgresServer`."""

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from tests.support.programs import free_port, require, wait_for


@contextlib.contextmanager
def pgbouncer(postgres, pool_size=3):
    """The URL of an empty store through the pooler, and its URL without."""
    program, port, name = require("pgbouncer"), free_port(), f"pooled_{secrets.token_hex(6)}"
    # A database and not a schema, because PgBouncer refuses the `options` parameter.
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    direct = urlsplit(postgres.url(name))
    with tempfile.TemporaryDirectory(prefix="keepmind-pgbouncer-") as folder:
        Path(folder, "users").write_text(f'"{direct.username}" "{direct.password}"\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = md5\nauth_file = users\npool_mode = transaction\ndefault_pool_size = {pool_size}\n"
            # Each transaction then gets another server connection than the last, as it would under load.
            "server_round_robin = 1\n"
        )
        # PgBouncer refuses to run as root.
        if user := "nobody" if os.geteuid() == 0 else None:
            shutil.chown(folder, user)
        with subprocess.Popen([program, "-q", "pgbouncer.ini"], cwd=folder, user=user) as process:

            def is_listening():
                assert process.poll() is None, "PgBouncer did not start"
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", port)) == 0

            try:
                wait_for(is_listening)
                yield direct.geturl().replace(f":{postgres.port}/", f":{port}/"), direct.geturl()
            finally:
                process.kill()
