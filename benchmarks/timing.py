"""Timing things side by side, and printing them against their targets."""

import os
import platform
import sqlite3
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any


def milliseconds(action: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - started) * 1000


def side_by_side(inputs: Iterable[Any], *actions: Callable[[Any], object], block: int = 50) -> list[list[float]]:
    """Each action's time on each input. They take turns by blocks, so that a drifting machine hits all alike."""
    given, times = list(inputs), [[] for _ in actions]
    for start in range(0, len(given), block):
        for action, taken in zip(actions, times, strict=True):
            action(given[start])
            taken += [milliseconds(action, each) for each in given[start : start + block]]
    return times


def p99(times: list[float]) -> float:
    return sorted(times)[int(0.99 * (len(times) - 1))]


def report(name: str, value: float, base: float, most: float, unit: str = "ms") -> None:
    verdict = "met" if value / base <= most else "MISSED"
    print(f"{name}: {value:.2f} against {base:.2f} {unit} = {value / base:.2f} times (at most {most:g}: {verdict})")


def describe_machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    processor = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.processor())
    return f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
