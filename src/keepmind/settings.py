"""Settings, from arguments, `KEEPMIND_SECTION__KEY` variables and `keepmind.toml`, in that order."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, get_origin

import platformdirs
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from keepmind._util.checks import OWNER
from keepmind._util.clock import zone_of
from keepmind._util.textfile import decode_text
from keepmind.errors import InvalidInput

_PREFIX = "KEEPMIND_"
_FILE_NAME = "keepmind.toml"
_OUTSIDE_SECTIONS = ("caller", "timezone")

Recall = Literal["off", "conversation", "caller"]
"""How far a context may reach for excerpts."""
LearningMode = Literal["off", "suggest", "save"]
"""What becomes of the facts that a model finds in new turns."""
MOST_RETENTION_DAYS = 36_500


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @field_validator("*", mode="before")
    @classmethod
    def _choice_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        is_choice = get_origin(cls.model_fields[info.field_name or ""].annotation) is Literal
        return value.strip().lower() if is_choice and isinstance(value, str) else value


class FactSettings(_Section):
    """`facts`: how many facts there may be, and who shares them."""

    limit: int = Field(default=100, ge=0, description="Active facts in a scope; 0 is no limit.")
    scope: Literal["caller", "shared"] = Field(
        default="caller", description="`shared`: one set of facts for the deployment. Conversations stay private."
    )
    learn: LearningMode = Field(
        default="off", description="`suggest` or `save`: the conversation's model reads new turns for facts."
    )
    learn_delay: float = Field(
        default=15, ge=0, le=86_400, description="Seconds that a turn waits for others, to be read together with them."
    )
    allow_secrets: bool = Field(
        default=False, description="Let tools, imports and learning save keys, tokens and passwords."
    )


class TokenSettings(_Section):
    """`token`: the size of a context."""

    max_tokens_per_request: int = Field(
        default=100_000, gt=0, description="Context budget; a smaller model window lowers it."
    )


class ContextSettings(_Section):
    """`context`: what happens when the window is full, and what is recalled into it."""

    overflow: Literal["compact", "drop"] = Field(
        default="compact", description="`drop`: the oldest non-system messages go first, and no summary is made."
    )
    recall: Recall = Field(
        default="conversation", description="What may be recalled into a turn: `off`, `conversation` or `caller`."
    )
    recent_tokens: int = Field(
        default=0, ge=0, description="The most that earlier turns may take word for word; 0 is the whole budget."
    )


class RecallSettings(_Section):
    """`recall`: the encoder and the cache that searches use."""

    encoder: str = Field(
        default="Xenova/all-MiniLM-L6-v2", min_length=1, description="An ONNX encoder's hub name or folder, or `none`."
    )
    pooling: Literal["auto", "mean", "cls", "max", "last"] = Field(
        default="auto",
        description="How token vectors become one: `auto`, `mean`, `cls`, `max` or `last`.",
    )
    query_prefix: str | None = Field(
        default=None, max_length=300, description="Put before each query for the encoder. By default the model's own."
    )
    passage_prefix: str | None = Field(
        default=None, max_length=300, description="Put before each passage and fact. By default the model's own."
    )
    cache_mb: int = Field(
        default=1024, gt=0, description="Memory for callers' indexes; the least recently used go first."
    )


class ModelSettings(_Section):
    """`model`, and each entry of `models`: a language model and how to reach it."""

    name: str | None = Field(
        default=None, description="`openai:…`, `anthropic:…`, `ollama:…` or `openai-compatible:…`."
    )
    base_url: str | None = Field(default=None, description="The provider's address, where it is not the usual one.")
    api_key: SecretStr | None = Field(default=None, description="The provider's key.")
    context_window: int | None = Field(default=None, gt=0, description="The model's window in tokens.")
    timeout: float = Field(default=120, gt=0, description="Seconds that the provider may stay silent.")
    retries: int = Field(
        default=2, ge=0, le=10, description="Further tries after a network error, a rate limit or a 5xx."
    )


class AgentSettings(_Section):
    """`agent`: the agent's instructions and the limits of a turn."""

    instructions: str = Field(default="", description="The agent's own instructions, ahead of the memory guidance.")
    max_tool_rounds: int = Field(default=25, gt=0, description="Tool rounds in a turn.")
    tool_timeout: float = Field(default=120, gt=0, description="Seconds that one tool call may take.")
    name_conversations: bool = Field(default=True, description="Let the model name a conversation that has no name.")


class CodingSettings(_Section):
    """`coding`: what coding agents are told, and what is kept of their sessions."""

    briefing_tokens: int = Field(
        default=2000, ge=1, description="The most that a hook sends at the start, and with each prompt."
    )
    exclude: list[str] = Field(
        default=[], description="Folders of which nothing is kept, with their subfolders and worktrees."
    )

    @field_validator("exclude")
    @classmethod
    def _whole_paths(cls, folders: list[str]) -> list[str]:
        for folder in folders:
            if "\0" in folder or "*" in folder or not (folder.startswith("~/") or Path(folder).is_absolute()):
                raise ValueError(f"{folder!r:.60} is not a folder's whole path. Write it like ~/work/client")
        return folders


class McpServerSettings(_Section):
    """An entry of `tools.mcp`: one MCP server, with either a `command` or a `url`."""

    command: str | None = Field(default=None, description="The program to start, for a server on stdio.")
    args: list[str] = Field(default=[], description="The program's arguments.")
    env: dict[str, SecretStr] = Field(default={}, description="Variables for the program.")
    url: str | None = Field(default=None, description="The address of a server on streamable HTTP.")
    headers: dict[str, SecretStr] = Field(default={}, description="Headers for that address, such as `Authorization`.")

    @model_validator(mode="after")
    def _one_transport(self) -> "McpServerSettings":
        if (self.command is None) == (self.url is None):
            raise ValueError("give either command or url")
        return self


class ToolSettings(_Section):
    """`tools`: which tools a model is offered."""

    disabled: list[str] = Field(default=[], description="Tools that are off.")
    channels: dict[str, list[str]] = Field(default={}, description="The allow-list of each channel, such as `voice`.")
    live: list[str] = Field(default=[], description="Tools whose results go stale.")
    mcp: dict[str, McpServerSettings] = Field(
        default={}, description="MCP servers whose tools the agent gets, by name."
    )


class RetentionSettings(_Section):
    """`retention`: how long conversations are kept."""

    days: float = Field(
        default=0,
        ge=0,
        le=MOST_RETENTION_DAYS,
        description="Erase a conversation this long after it was last written to. It may be a fraction; 0 is never.",
    )


class SyncSettings(_Section):
    """`sync`: syncing in the background."""

    interval: float = Field(
        default=15, ge=0.1, le=86_400, description="Seconds between background syncs. A local change is sent sooner."
    )


class DailyTokenSettings(_Section):
    """`server.daily_tokens`: limits on the use of models."""

    caller: int = Field(default=0, ge=0, description="Model tokens a day for one caller; 0 is no limit.")
    total: int = Field(default=0, ge=0, description="Model tokens a day for all callers; 0 is no limit.")


class WalletSettings(_Section):
    """`server.wallet`: signing in with an Ethereum wallet."""

    enabled: bool = Field(
        default=False, description="Let anyone with an Ethereum wallet sign in. Needs the `wallet` extra."
    )
    owner: str | None = Field(default=None, pattern=r"^0[xX][0-9a-fA-F]{40}$", description="The owner's address.")
    token_hours: float = Field(default=24, ge=0.001, le=87_600, description="How long a wallet's token works.")


class OidcSettings(_Section):
    """`server.oidc`: accepting the tokens of a company's OpenID Connect issuer."""

    issuer: str | None = Field(default=None, pattern=r"^\S+$", description="Accept tokens whose `iss` is exactly this.")
    audience: str | None = Field(
        default=None, min_length=1, description="What a token's `aud` must hold. It is needed with `issuer`."
    )
    jwks_url: str | None = Field(
        default=None,
        pattern=r"^https?://[^/\s]+\S*$",
        description="The issuer's keys. By default, where its discovery document says.",
    )
    claim: str = Field(default="sub", min_length=1, description="The claim that tells one person from another.")
    access: Literal["full", "chat"] = Field(default="full", description="`chat`: the company's tokens may only chat.")

    @field_validator("audience", mode="before")
    @classmethod
    def _digits_as_text(cls, value: Any) -> Any:
        """Some issuers' client ids are numbers."""
        return str(value) if type(value) is int else value

    @model_validator(mode="after")
    def _complete(self) -> "OidcSettings":
        if self.issuer is None:
            if self.audience or self.jwks_url:
                raise ValueError("issuer is missing")
        elif self.audience is None:
            raise ValueError("audience is missing, without which a token for any other service would do")
        elif not (self.jwks_url or re.match(r"https?://[^/]", self.issuer)):
            raise ValueError("issuer is not an https:// address, so give jwks_url too")
        return self


class ServerSettings(_Section):
    """`server`: who may use the HTTP server, and how much."""

    rate_limit: int = Field(default=100, ge=0, description="Requests a second for one caller; 0 is no limit.")
    caller_access: Literal["full", "chat"] = Field(
        default="full",
        description="`chat`: callers other than the owner only run turns and manage their own transcripts.",
    )
    chat_channels: list[str] = Field(default=[], description="A token made for one of these channels may only chat.")
    daily_tokens: DailyTokenSettings = DailyTokenSettings()
    cors_origins: list[str] = Field(default=[], description="Origins whose pages may call the API.")
    public_url: str | None = Field(
        default=None, pattern=r"^https?://[^/\s]+\S*$", description="The address that clients use, when behind a proxy."
    )
    token_days: float = Field(
        default=90, ge=0.001, le=3650, description="How long a token from `keepmind token` works."
    )
    wallet: WalletSettings = WalletSettings()
    oidc: OidcSettings = OidcSettings()
    shutdown_seconds: float = Field(
        default=20, ge=0, le=3600, description="How long running turns may go on at a shutdown."
    )
    sweep_seconds: float = Field(default=60, ge=0.1, le=86_400, description="How often a server sweeps.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="`info` logs each request."
    )

    @property
    def origins(self) -> list[str]:
        """`cors_origins` as a browser sends them: in lower case, with no slash at the end."""
        return [origin.strip().rstrip("/").lower() for origin in self.cors_origins]


class Settings(BaseSettings):
    """All settings, in sections. They cannot be changed once they are made.

    `Settings(...)` reads its arguments and `KEEPMIND_SECTION__KEY` variables. `Settings.load()` reads a file too.

    Args:
        **values: A dict for each section to set. These win over variables.

    Raises:
        InvalidInput: A key is unknown, or a value is wrong.

    Example:
        ```python
        settings = Settings(facts={"limit": 500}, context={"recall": "caller"})
        assert settings.facts.limit == 500
        ```
    """

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_nested_delimiter="__", extra="forbid", frozen=True, hide_input_in_errors=True
    )

    caller: str = Field(default=OWNER, description="The command line's caller, unless `--caller` names one.")
    timezone: str = Field(
        default="UTC",
        description="For dates in queries and in prompts: a name such as `Europe/Lisbon`, or `local`. "
        "Commands other than `serve` default to `local`.",
    )
    facts: FactSettings = FactSettings()
    token: TokenSettings = TokenSettings()
    context: ContextSettings = ContextSettings()
    recall: RecallSettings = RecallSettings()
    model: ModelSettings = ModelSettings()
    models: dict[str, ModelSettings] = Field(default={}, description="Further models that a conversation may choose.")
    agent: AgentSettings = AgentSettings()
    coding: CodingSettings = CodingSettings()
    tools: ToolSettings = ToolSettings()
    retention: RetentionSettings = RetentionSettings()
    sync: SyncSettings = SyncSettings()
    server: ServerSettings = ServerSettings()

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise _explain(error) from None

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            zone_of(name)
        except InvalidInput:
            raise ValueError(f"{name!r:.60} is not a time zone. Write it like Europe/Lisbon") from None
        return name

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, **unused: object
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (init_settings, _Variables(settings_cls))

    @classmethod
    def load(cls, file: str | os.PathLike[str] | None = None, overrides: Mapping[str, Any] | None = None) -> "Settings":
        """Read settings from a TOML file and from variables, which win over the file.

        Args:
            file: The file. By default it is the one that `KEEPMIND_CONFIG` names, or else `keepmind.toml` in the
                current folder or in the user's configuration folder, if there is one.
            overrides: A dict for each section to set. These win over both.

        Returns:
            The settings.

        Raises:
            InvalidInput: The file cannot be read, a key is unknown, or a value is wrong.

        Example:
            ```python
            settings = Settings.load("keepmind.toml", {"facts": {"limit": 500}})
            ```
        """
        path = Path(file) if file is not None else find_settings_file()
        values = _read_file(path) if path else {}
        return cls(**_merged(_merged(values, _Variables(cls)()), overrides or {}))


class _Variables(PydanticBaseSettingsSource):
    """Reads every `KEEPMIND_` variable that has `__` in its name, or names a setting outside the sections.

    Pydantic's own reader would take `KEEPMIND_TOKEN` for the section `token`, and would ignore a misspelt section.
    """

    def get_field_value(self, field: Any, field_name: str) -> tuple[Any, str, bool]:
        return None, field_name, False

    def __call__(self) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for variable, text in os.environ.items():
            keys = variable[len(_PREFIX) :].lower().split("__")
            if variable.upper().startswith(_PREFIX) and (len(keys) > 1 or keys[0] in _OUTSIDE_SECTIONS):
                value = _variable_value(variable, keys, text)
                for key in reversed(keys):
                    value = {key: value}
                values = _merged(values, value)
        _refuse_single_underscores()
        return values


def _refuse_single_underscores() -> None:
    """Ignoring KEEPMIND_SERVER_CALLER_ACCESS would leave a server open that its owner believes closed."""
    given = {name.upper() for name in os.environ}
    for meant in _variable_names(Settings, _PREFIX):
        if meant not in given and (typed := meant.replace("__", "_")) in given:
            raise InvalidInput(f"{typed} is no setting. Write {meant}, with two underscores for each dot.")


def _variable_names(section: type[BaseModel], prefix: str) -> Iterator[str]:
    for key, field in section.model_fields.items():
        if isinstance(field.default, _Section):
            yield from _variable_names(type(field.default), f"{prefix}{key.upper()}__")
        else:
            yield prefix + key.upper()


def _variable_value(variable: str, keys: list[str], text: str) -> Any:
    if keys[-1] in ("instructions", "api_key") or not text.lstrip().startswith(("[", "{")):
        return text
    try:
        return json.loads(text)
    except ValueError as error:
        raise InvalidInput(f"{variable} is not valid JSON: {error}.") from None


def find_settings_file() -> Path | None:
    """The settings file in use when none is named."""
    if named := os.environ.get(f"{_PREFIX}CONFIG"):
        return Path(named)
    return next((file for file in (Path.cwd() / _FILE_NAME, own_settings_file()) if file.is_file()), None)


def own_settings_file() -> Path:
    """The file in the user's configuration folder. It need not exist."""
    return platformdirs.user_config_path("keepmind", appauthor=False) / _FILE_NAME


def default_database() -> str:
    """The database in use when none is named."""
    folder = platformdirs.user_data_path("keepmind", appauthor=False)
    return os.environ.get(f"{_PREFIX}DB") or str(folder / "memory.db")


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_as_plain_toml(decode_text(path.read_bytes(), str(path))))
    except OSError as error:
        raise InvalidInput(f"The settings file {path} cannot be read: {error.strerror}.") from None
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"The settings file {path} is not valid TOML: {error}.") from None


def _as_plain_toml(text: str) -> str:
    """Remove what comes along when settings are pasted: a title, a Markdown fence, no-break spaces around a key.

    Removed lines are left empty, so that the line numbers in errors stay right.
    """
    lines = text.rstrip().split("\n")
    for index, line in enumerate(lines):
        # A line that starts with a section's name is a mistyped setting, and must stay an error.
        first_word = re.split(r"\W+", line.strip().lower())[0]
        is_setting = first_word in Settings.model_fields and not re.fullmatch(r"[A-Za-z ]+", line)
        if not line.lstrip().startswith("#") and (is_setting or re.search(r"\w\s*=|\[", line)):
            break
        lines[index] = ""
    else:
        return text
    if lines[-1].strip() == "```":
        lines.pop()
    key = re.compile(r"^\s*[\w.-]+\s*=\s*")
    return "\n".join(key.sub(lambda found: found[0].replace("\xa0", " "), line) for line in lines)


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in over.items():
        both_tables = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = _merged(result[key], value) if both_tables else value
    return result


def _explain(error: ValidationError) -> InvalidInput:
    problem = error.errors()[0]
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return InvalidInput(f"Unknown setting {key}.", param=key)
    return InvalidInput(f"The setting {key} is wrong: {problem['msg']}.", param=key)
