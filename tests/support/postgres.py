"""A PostgreSQL server of the tests' own, on loopback."""

import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.programs import free_port, require


class PostgresServer:
    """`durable=False` skips fsync, which no test can observe."""

    def __init__(self, durable=False):
        self._programs = Path(require("initdb")).resolve().parent
        self._durable = durable
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = tempfile.mkdtemp(prefix="keepmind-postgres-")
        self._password = secrets.token_hex(8)
        self.port = free_port()
        self._passing = []

    def __enter__(self):
        Path(self._folder, "password").write_text(self._password)
        if self._user:
            shutil.chown(self._folder, self._user)
        access = ("--username=keepmind", "--pwfile=password", "--auth=md5")
        self._run("initdb", "-D", "data", *access, "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()
        return self

    def __exit__(self, *exception):
        if Path(self._folder, "data", "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = (
            f"-p {self.port} -h 127.0.0.1 -k '' -c max_connections=200 -c fsync={'on' if self._durable else 'off'}"
        )
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def url(self, database="postgres"):
        return f"postgresql://keepmind:{self._password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty store. It is a schema, which is far quicker to make than a database."""
        name = f"store_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    def new_passing_database(self):
        """Like `new_database`, for a store that `drop_passing` removes."""
        self._passing.append(url := self.new_database())
        return url

    def drop_passing(self):
        """Each schema that is left slows down every later store's reading of the catalogue."""
        with psycopg.connect(self.url(), autocommit=True, options="-c lock_timeout=200") as connection:
            while self._passing:
                with contextlib.suppress(psycopg.errors.LockNotAvailable):
                    connection.execute(f"DROP SCHEMA IF EXISTS {self._passing.pop().rpartition('%3D')[2]} CASCADE")

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True)
