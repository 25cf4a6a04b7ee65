"""Recording every SQL statement that either driver is given, `BEGIN` and `COMMIT` included."""

import contextlib
import sqlite3
import threading
from unittest import mock

import psycopg

# They work for the whole process at their own pace, however many turns run.
_BACKGROUND = ("keepmind-leases", "keepmind-encoder", "keepmind-sweep", "keepmind-sync")


@contextlib.contextmanager
def recorded_statements(of_threads=None):
    """Yields a list that grows with each statement of the stores that are opened in the block.

    `of_threads` is a thread's name. By default it is all threads but the background jobs.
    """
    sent = []
    connect, execute = sqlite3.connect, psycopg.Cursor.execute

    def note(sql):
        name = threading.current_thread().name
        if name == of_threads or not (of_threads or name.startswith(_BACKGROUND)):
            sent.append(" ".join(sql.split()))

    def traced_connect(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(note)
        return connection

    def traced_execute(cursor, query, *arguments, **options):
        for statement in filter(str.strip, (query.decode() if isinstance(query, bytes) else str(query)).split(";")):
            note(statement)
        return execute(cursor, query, *arguments, **options)

    with mock.patch("sqlite3.connect", traced_connect), mock.patch.object(psycopg.Cursor, "execute", traced_execute):
        yield sent
