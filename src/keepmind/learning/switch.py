"""The owner's switch for learning."""

from keepmind.learning import queue
from keepmind.learning.values import Mode
from keepmind.runtime import Runtime
from keepmind.settings import LearningMode
from keepmind.store import overrides


def mode(runtime: Runtime) -> LearningMode:
    with runtime.db.read() as tx:
        return overrides.learning_mode(tx, runtime.settings)


def mode_on_demand(runtime: Runtime) -> Mode:
    """For learning that a person asks for, which works while the switch is off too."""
    return "save" if mode(runtime) == "save" else "suggest"


def set_mode(runtime: Runtime, chosen: LearningMode | None) -> None:
    """`None` goes back to the settings. Off drops the turns that wait, or a later switch would send them after all."""
    overrides.put(runtime.db, "facts.learn", chosen)
    if mode(runtime) != "off":
        return
    with runtime.db.read() as tx:
        sources = [each.source for each in queue.waiting(tx)]
    for source in sources:
        with runtime.db.write(source.caller) as tx:
            queue.remove(tx, source.caller, queue.message_ids(tx, source))
