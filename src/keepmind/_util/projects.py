"""Projects. One is any short text, and needs no creating. What belongs to none is general, and has `None`."""

from keepmind import limits
from keepmind._util.checks import check_line

Projects = tuple[str | None, ...]
"""The projects that a reader is held to. Where this is optional, `None` holds them to none: they see everything."""


def check_project(value: object, param: str = "project") -> str | None:
    """Accept a project or `None`. An empty one is refused: taken for general, it would reach every project."""
    return None if value is None else check_line(value, param, limits.PROJECT_CHARS)


def seen_from(project: str | None) -> Projects:
    """What a model gets in this project, or outside any: the general things, and the project's."""
    return (None,) if project is None else (None, check_project(project))


def narrowed_to(project: str | None) -> Projects | None:
    """What a person's list or search covers: everything, unless they name a project."""
    return None if project is None else seen_from(project)
