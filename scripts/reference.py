"""Writes docs/reference.md from the command line and the settings themselves."""

import json
import typing
from collections.abc import Iterator
from pathlib import Path

import typer
from pydantic import BaseModel

from keepmind.cli.app import app
from keepmind.settings import ModelSettings, Settings

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
COMMON = ("db", "caller", "config", "json")

HEAD = """\
# Reference: commands and settings

`scripts/reference.py` writes this page.

## Commands

An error is one line on standard error, with [an exit code](conversations.md#errors) for its kind. `KEEPMIND_DB` names
the default store, which is otherwise `memory.db` in the platform's data folder. Every command takes:
"""
SETTINGS = """
## Settings

Arguments win over variables, and variables over the file. An unknown key is an error.

- The file is `--config`, or `KEEPMIND_CONFIG`, or else `keepmind.toml` in the current folder or in the platform's
  configuration folder. It can name programs to start (`tools.mcp`), so read one that came with someone else's project.
- A variable is the key in capitals, with `__` for each dot: `KEEPMIND_FACTS__LIMIT=500`. Write a list as JSON.
- In Python: `Memory(db, {"facts": {"limit": 500}})`. A `Settings(...)` object reads variables but no file.

| Key | Default | Meaning |
|---|---|---|"""


def commands():
    return typer.main.get_command(app).commands


def settings(model=Settings, prefix="") -> Iterator[tuple[str, object]]:
    """Each key with its field."""
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *typing.get_args(field.annotation))
        section = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
        if section is field.annotation:
            yield from settings(section, f"{prefix}{name}.")
        elif section in (None, ModelSettings):
            yield f"{prefix}{name}{'.NAME' if section else ''}", field
        else:
            yield from settings(section, f"{prefix}{name}.NAME.")


def _parameters(parameters) -> list[str]:
    rows = []
    for each in parameters:
        is_option = each.opts[0].startswith("-")
        name = ", ".join([*each.opts, *each.secondary_opts]) if is_option else each.name.upper()
        if is_option and not each.is_flag:
            name += f" {each.metavar or each.name.upper()}"
        default = (
            f" Default: {'on' if each.default is True else each.default}." if each.default and not each.required else ""
        )
        rows.append(f"| `{name}` | {each.help or ''}{default} |")
    return ["", "| Argument | Meaning |", "|---|---|", *rows] if rows else []


def page() -> str:
    lines = [HEAD.rstrip(), *_parameters(each for each in commands()["facts"].params if each.name in COMMON)]
    for name, command in commands().items():
        lines += ["", f"### `keepmind {name}`", "", command.help]
        lines += _parameters(each for each in command.params if each.name not in COMMON)
    lines.append(SETTINGS)
    for key, field in settings():
        default = "" if field.default in (None, "", [], {}) else f"`{json.dumps(field.default)}`"
        lines.append(f"| `{key}` | {default} | {field.description} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
