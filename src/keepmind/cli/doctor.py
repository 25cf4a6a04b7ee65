"""`keepmind doctor`."""

from typing import Annotated

import typer

from keepmind.cli.invocation import Invocation
from keepmind.cli.output import note, print_json, print_table
from keepmind.errors import InvalidInput, KeepmindError, StorageError


def doctor(
    run: Invocation,
    vacuum: Annotated[bool, typer.Option("--vacuum", help="Also give erased data's space back to the disk.")] = False,
) -> None:
    """Check the settings, the store, the encoder and the coding agents' hooks."""
    from keepmind.cli.health import coding_agents, examine
    from keepmind.settings import find_settings_file

    try:
        if run.db is not None:
            run.require_store()
        checks = examine(run.caller, run.config or find_settings_file())
    except KeepmindError:
        # What stops this command stops the hooks too, and they cannot say so themselves.
        for check in coding_agents():
            if check.status != "ok" and not run.json:
                note(f"{check.name}: {check.detail}")
        raise
    if run.json:
        print_json(checks)
    else:
        rows = [(check.name, check.status, check.detail) for check in checks]
        print_table(("CHECK", "STATUS", "DETAIL"), rows, wrapped="DETAIL")
    failed = {check.name: check.detail for check in checks if check.status == "failed"}
    if "store" in failed:
        raise StorageError(failed["store"])
    if vacuum:
        run.memory.db.vacuum()
    if failed:
        raise InvalidInput(" ".join(failed.values()))
