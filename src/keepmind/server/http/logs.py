"""The server's log, which holds no message, fact or token."""

import logging
import time
import traceback
from pathlib import Path

_TRUSTED = ("keepmind", "uvicorn")


def where_raised(error: BaseException) -> str:
    """The error's type and its frames, without its text."""
    frames = traceback.extract_tb(error.__traceback__)[-12:]
    places = " < ".join(f"{'/'.join(Path(each.filename).parts[-2:])}:{each.lineno}" for each in reversed(frames))
    inner = f" [{where_raised(error.exceptions[0])}]" if isinstance(error, BaseExceptionGroup) else ""
    return f"{type(error).__name__} at {places}{inner}"


class _RedactingFormatter(logging.Formatter):
    """Logs only the file and line of other libraries' records, because their text can quote a request."""

    def format(self, record: logging.LogRecord) -> str:
        trusted = record.name.partition(".")[0] in _TRUSTED
        text = record.getMessage().strip() if trusted else f"a report from {record.filename}:{record.lineno}"
        if record.exc_info and record.exc_info[1]:
            text += f": {where_raised(record.exc_info[1])}"
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        return f"{at} {record.levelname} {record.name}: {text}"


def log_to_stderr(level: str) -> None:
    """Replace this process's log handlers with one that writes to stderr. `level` applies to keepmind's records."""
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    ours = logging.getLogger("keepmind")
    ours.handlers.clear()
    ours.setLevel(level.upper())
