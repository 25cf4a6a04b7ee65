"""Choosing a model. Only one that the settings or the developer named is ever used."""

import threading

from keepmind.errors import InvalidInput
from keepmind.models.addresses import host_of
from keepmind.models.protocol import Model
from keepmind.settings import ModelSettings, Settings

DEFAULT = "default"
_PROVIDERS = ("openai", "anthropic", "ollama", "openai-compatible")


class ModelCatalog:
    """The default model and those that a conversation may choose. Providers' libraries load on first use."""

    def __init__(self, settings: Settings, model: Model | str | None) -> None:
        self._choices: dict[str, Model | ModelSettings | None] = {
            DEFAULT: _default(settings, model),
            **{key: _checked(entry, f"models.{key}") for key, entry in settings.models.items() if key != DEFAULT},
        }
        self._lock = threading.Lock()

    @property
    def has_default(self) -> bool:
        return self._choices[DEFAULT] is not None

    def names(self) -> list[str]:
        return list(self._choices)

    def get(self, name: str | None) -> Model | None:
        """The model with that key in the settings, or that name, with or without its provider. `None` is no model."""
        key = self._key(name or DEFAULT)
        with self._lock:
            choice = self._choices[key]
            if isinstance(choice, ModelSettings):
                from keepmind.models.providers import ProviderModel

                choice = self._choices[key] = ProviderModel(choice)
        return choice

    def recipient(self, name: str | None) -> str | None:
        """Who gets what is sent to that model, in words for a person. `None` means memory-only mode."""
        choice = self._choices[self._key(name or DEFAULT)]
        if not isinstance(choice, ModelSettings):
            return choice.name if choice else None
        provider, _, model = (choice.name or "").partition(":")
        host = f" at {host_of(choice)}" if choice.base_url else ""
        return f"the provider {provider}{host}, for its model {model}"

    def destinations(self) -> list[tuple[str, str | None]]:
        """Each model's name and host. The host is known only for a model from the settings that is not loaded yet."""
        chosen = filter(None, self._choices.values())
        found = ((each.name or "", host_of(each) if isinstance(each, ModelSettings) else None) for each in chosen)
        return list(dict.fromkeys(found))

    def _key(self, name: str) -> str:
        if name in self._choices:
            return name
        for key, choice in self._choices.items():
            if choice is not None and name in (choice.name, (choice.name or "").partition(":")[2]):
                return key
        raise InvalidInput(f"There is no model {name!r}. Choose from: {', '.join(self.names())}.", param="model")


def _default(settings: Settings, model: Model | str | None) -> Model | ModelSettings | None:
    """The model given to the agent wins over the settings, and may be a key in `settings.models`."""
    if model is not None and not isinstance(model, str):
        return model
    if model in settings.models:
        return _checked(settings.models[model], f"models.{model}")
    configured = settings.model if settings.model.name or DEFAULT not in settings.models else settings.models[DEFAULT]
    if model in (None, DEFAULT, configured.name):
        return _checked(configured, "model") if configured.name else None
    # Reuse the configured address and key only for the same provider: a key must never reach another.
    if configured.name is None:
        return _checked(configured.model_copy(update={"name": model}), "model")
    if configured.name.partition(":")[0] == str(model).partition(":")[0]:
        return _checked(configured.model_copy(update={"name": model, "context_window": None}), "model")
    return _checked(ModelSettings.model_validate({"name": model}), "model")


def _checked(entry: ModelSettings, key: str) -> ModelSettings:
    provider, _, name = (entry.name or "").partition(":")
    if provider not in _PROVIDERS or not name:
        forms = ", ".join(f"{known}:NAME" for known in _PROVIDERS)
        raise InvalidInput(f"{key}.name must be one of {forms}, not {entry.name!r}.", param=f"{key}.name")
    if provider == "openai-compatible" and not entry.base_url:
        raise InvalidInput(f"{entry.name} needs {key}.base_url.", param=f"{key}.base_url")
    if entry.base_url and not entry.base_url.startswith(("http://", "https://")):
        raise InvalidInput(f"{key}.base_url must start with http:// or https://.", param=f"{key}.base_url")
    return entry
