"""Where a model is reached."""

from urllib.parse import urlsplit

from keepmind.settings import ModelSettings

_USUAL = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "ollama": "http://localhost:11434/v1",
}


def address_of(settings: ModelSettings) -> str:
    return settings.base_url or _USUAL[(settings.name or "").partition(":")[0]]


def host_of(settings: ModelSettings) -> str:
    """The part of the address that may be shown. The rest can hold a password."""
    return urlsplit(address_of(settings)).netloc.rpartition("@")[2]
