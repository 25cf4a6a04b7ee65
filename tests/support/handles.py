"""One test body for every kind of handle: local or remote, ordinary or awaited."""

import inspect

from keepmind import Page, aio
from keepmind.aio import twins

KINDS = ("local", "remote", "aio-local", "aio-remote")


class Driven:
    """Lets plain code use a handle from `keepmind.aio`. It awaits each call on a real event loop."""

    def __init__(self, twin, portal):
        self.twin, self._portal = twin, portal

    def __getattr__(self, name):
        member = getattr(self.twin, name)
        if not inspect.ismethod(member):
            return self._finished(member)
        return lambda *args, **kwargs: self._finished(
            member(*map(_twin, args), **{key: _twin(value) for key, value in kwargs.items()})
        )

    def _finished(self, value):
        if inspect.iscoroutine(value):
            value = self._portal.call(lambda: value)
        if type(value) is Page:
            return Page(tuple(map(self._finished, value)), value.cursor)
        assert not twins.is_handle_class(type(value)), "an awaited handle gave a blocking one"
        return Driven(value, self._portal) if isinstance(value, twins.Twin) else value

    def __eq__(self, other):
        return self.twin == _twin(other)


def _twin(value):
    if type(value) is list:
        return list(map(_twin, value))
    return value.twin if isinstance(value, Driven) else value


def beside(kind, caller):
    """`Toolbox` or `Turns`, of the same kind as the caller's handle."""
    if isinstance(caller, Driven):
        return Driven(getattr(aio, kind.__name__)(caller.twin.memory), caller._portal)
    return kind(caller.memory)


def plain(handle):
    return aio.blocking(_twin(handle))
