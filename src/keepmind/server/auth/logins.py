"""The owner's view of which caller each of a company's subjects is."""

from keepmind._util.checks import OWNER, check_caller, check_id
from keepmind.access import logins as records
from keepmind.api.memory import Memory
from keepmind.errors import InvalidInput, NotFound

_SUBJECT_CHARS = 2_048
_UNKNOWN = "That subject has no caller. Give the exact value of the claim in server.oidc.claim."


class Logins:
    """Finds and sets the callers of the subjects of the issuer in `server.oidc`.

    A subject is the value of a token's `server.oidc.claim`. Subjects are stored only as hashes, so they cannot be
    listed.

    Args:
        memory: The open store, with the server's settings.

    Raises:
        NotFound: `server.oidc.issuer` is not set.

    Example:
        logins = Logins(memory)
        logins.link("alice@example.com", "alice")
        memory.caller(logins.caller_of("alice@example.com")).erase(revoke=True)
    """

    def __init__(self, memory: Memory) -> None:
        if (settings := memory.settings.server.oidc).issuer is None:
            raise NotFound("A company's login is off in these settings. server.oidc.issuer turns it on.")
        self._db, self._ids = memory.db, records.SubjectIds(memory.db, settings)

    def caller_of(self, subject: str) -> str:
        """Find the name of a subject's caller.

        Args:
            subject: The claim's exact value.

        Raises:
            NotFound: The subject has not signed in or been linked, or has been erased since.
        """
        id = self._id_of(subject)
        if (name := records.find(self._db, [id]).get(id, records.Login(id)).name) is None:
            raise NotFound(_UNKNOWN, param="subject")
        return name

    def link(self, subject: str, caller: str) -> str | None:
        """Make a subject's tokens sign in as an existing caller, at once and on every server. No data is moved.

        Args:
            subject: The claim's exact value. They need not have signed in yet.
            caller: A caller who has data or a token.

        Returns:
            The caller that the subject was until now, if any.

        Raises:
            InvalidInput: `caller` is the owner.
            NotFound: There is no such caller.
        """
        if (name := check_caller(caller)) == OWNER:
            raise InvalidInput("A company's subject cannot be the owner.", param="caller")
        return records.link(self._db, self._id_of(subject), name)

    def unlink(self, subject: str) -> str:
        """Part a subject from their caller, whose data stays. The subject's next request gets a new, empty caller.

        Args:
            subject: The claim's exact value.

        Returns:
            The caller that the subject was until now.

        Raises:
            NotFound: The subject has no caller.
        """
        if (name := records.link(self._db, self._id_of(subject), None)) is None:
            raise NotFound(_UNKNOWN, param="subject")
        return name

    def _id_of(self, subject: str) -> str:
        return self._ids.of(check_id(subject, "subject", _SUBJECT_CHARS))
