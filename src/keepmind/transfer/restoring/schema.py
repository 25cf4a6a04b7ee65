"""The records of keepmind's own export, as an import checks them. docs/import-export.md describes each."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from keepmind import limits
from keepmind._util.checks import check_id, check_line, check_metadata, check_text
from keepmind._util.clock import parse_time, to_micros
from keepmind._util.projects import check_project
from keepmind.backend.fact_checks import check_fact, check_topic
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.facts.items import Item
from keepmind.facts.wire import item_from_json
from keepmind.suggestions.marks import Kind
from keepmind.transfer.readers.records import BrokenEntry
from keepmind.turns.values import Turn

FORMAT = "keepmind"
VERSION = 1
ITEM_TIMES = ("at", "expires_at")
# A prefix keeps an imported text apart from the others in the same table, such as a sync remote's credentials.
_PREFIXED = "^{}_[A-Za-z0-9_-]{{1,200}}$"


def _checked(check: Callable[..., Any], *arguments: Any) -> BeforeValidator:
    def validate(value: object) -> Any:
        try:
            return None if value is None else check(value, *arguments)
        except (InvalidInput, LimitExceeded) as error:
            raise ValueError(error.message) from None

    return BeforeValidator(validate)


_NOTE_TYPES: dict[str, type | tuple[type, ...]] = {
    "tool": str,
    "started_at": str,
    "duration": (int, float),
    **dict.fromkeys(("error", "live", "stopped", "broken_off", "verbatim"), bool),
}


def _check_notes(notes: dict[str, Any]) -> dict[str, Any]:
    """Check the types of a message's notes. The code that reads them assumes that keepmind wrote them."""
    for key, value in notes.items():
        if not isinstance(value, _NOTE_TYPES.get(key, object)):
            raise ValueError(f"{key} cannot be {value!r:.40}")
    if "started_at" in notes and datetime.fromisoformat(notes["started_at"]).tzinfo is None:
        raise ValueError("started_at has no time zone")
    return notes


Id = Annotated[str, _checked(check_id)]
Token = Annotated[str, Field(pattern=r"^[A-Za-z0-9_+.-]{1,256}$")]
Name = Annotated[str, _checked(check_line, "name")]
CallerName = Annotated[str, _checked(check_id, "caller", limits.NAME_CHARS)]
Time = Annotated[int, _checked(lambda value: to_micros(parse_time(value, "it")))]
Position = Annotated[int, Field(ge=0, lt=2**53)]
FactText = Annotated[str, _checked(check_fact)]
Topic = Annotated[str | None, _checked(check_topic)]
Project = Annotated[str | None, _checked(check_project)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)


class Header(_Record):
    record: Literal["export"]
    all_callers: bool = False


class End(_Record):
    record: Literal["end"]


class Owned(_Record):
    """A record that belongs to a caller."""

    caller: CallerName


class CallerRow(Owned):
    record: Literal["caller"]
    memory_enabled: bool = True
    before_wipe: Position = 0


class LedgerRow(Owned):
    """A revision, a tombstone or an alias. `item_of` checks its other fields."""

    record: Literal["revision", "tombstone", "alias"]
    common: bool = False
    model_config = ConfigDict(extra="allow")


class FactRow(Owned):
    record: Literal["fact"]
    id: Token
    text: FactText
    topic: Topic = None
    pinned: bool = False
    created_at: Time
    project: Project = None
    metadata: Annotated[dict[str, Any], _checked(check_metadata)] = {}
    expires_at: Time | None = None


class ConversationRow(Owned):
    record: Literal["conversation"]
    id: Id
    name: Name | None = None
    named_by_model: bool = False
    memory_enabled: bool = True
    model: Name | None = None
    metadata: dict[str, Any] = {}
    created_at: Time
    updated_at: Time
    last_position: Position
    project: Project = None
    archives: dict[Token, Time] = {}
    retention: Literal["default", "kept", "released", "unconfirmed"] = "unconfirmed"


class InConversation(Owned):
    """A record that belongs to the conversation above it."""

    conversation_id: Id


class MessageRow(InConversation):
    record: Literal["message"]
    id: Annotated[str, Field(pattern=_PREFIXED.format("msg"))]
    position: Annotated[Position, Field(gt=0)]
    archive_id: Token | None = None
    turn_id: Id | None = None
    withheld: bool = False
    withheld_parts: dict[str, tuple[tuple[Position, Position], ...]] = {}
    preloaded: bool = False
    recallable: bool = True
    fact_ids: tuple[Token, ...] = ()
    notes: Annotated[dict[str, Any], AfterValidator(_check_notes)] = {}
    message: dict[str, Any]


class SummaryRow(InConversation):
    record: Literal["summary"]
    id: Annotated[str, Field(pattern=_PREFIXED.format("sum"))]
    archive_id: Token | None = None
    through: Position
    text: Annotated[str, _checked(lambda value: check_text(str(value).replace("\0", " "), "text", 2**24) and value)]
    created_at: Time


class TurnRow(InConversation):
    record: Literal["turn"]
    turn: Turn


class MarksRow(Owned):
    record: Literal["imported"]
    source: Annotated[str, _checked(check_id, "source", 2 * limits.ID_CHARS)]
    items: dict[Id | Literal[""], Id]


class SuggestionRow(Owned):
    record: Literal["suggestion"]
    id: Annotated[str, Field(pattern=_PREFIXED.format("sug"))]
    text: FactText
    topic: Topic = None
    project: Project = None
    reason: Annotated[str | None, _checked(check_text, "reason", limits.REASON_CHARS)] = None
    fact_id: Token | None = None
    message_id: Token | None = None
    span: tuple[Position, Position] = (0, 0)


class SuggestionMarksRow(Owned):
    record: Literal["suggestion_marks"]
    marks: list[tuple[Token, Kind, Position, Position]]


Row = (
    Header
    | End
    | CallerRow
    | LedgerRow
    | FactRow
    | ConversationRow
    | MessageRow
    | SummaryRow
    | TurnRow
    | MarksRow
    | SuggestionRow
    | SuggestionMarksRow
)
_ROW: TypeAdapter[Row] = TypeAdapter(Annotated[Row, Field(discriminator="record")])


def read_row(fields: dict[str, Any], where: str) -> Row:
    """Check one line of an export.

    Raises:
        BrokenEntry: A field is wrong.
        InvalidInput: The export is of another version.
    """
    if fields["record"] == "export" and str(fields.get("version")) != str(VERSION):
        raise InvalidInput(
            f"{where}: this export has format version {fields.get('version')!r:.20}, and this keepmind reads version "
            f"{VERSION}. Upgrade keepmind."
        )
    try:
        return _ROW.validate_python(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        field = problem["loc"][1] if len(problem["loc"]) > 1 else "record"
        cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
        raise BrokenEntry(f"its {field} is wrong: {cause[:200]}") from None


def item_of(fields: dict[str, Any]) -> Item:
    """Turn a record into a revision, a tombstone or an alias, or raise `BrokenEntry`."""
    given = {key: value for key, value in fields.items() if key not in ("record", "caller", "common")}
    try:
        given |= {key: to_micros(parse_time(given[key], key)) for key in ITEM_TIMES if given.get(key) is not None}
        return item_from_json(given | {"kind": fields["record"]}, f"the {fields['record']}")
    except (InvalidInput, LimitExceeded) as error:
        raise BrokenEntry(error.message.rstrip(".")) from None
