"""Asking Ollama for a model's real window. It drops what does not fit, and says nothing."""

import httpx2

_LEAST_WINDOW = 4096
"""What Ollama gives a model by default, on all but the largest graphics cards."""


async def loaded_window(http: httpx2.AsyncClient, model: str) -> int | None:
    """The window that the model runs with, or `None` if the server does not say. `http` has the server's address.

    Only a loaded model has a window, so this loads it, as the request that follows would.
    """
    try:
        if window := await _listed(http, model):
            return window
        loading = await http.post("api/generate", json={"model": model, "stream": False})
        # A model that runs in Ollama's cloud loads without error, and is never listed.
        return await _listed(http, model) if loading.is_success else _LEAST_WINDOW
    except (httpx2.HTTPError, ValueError, LookupError, TypeError, AttributeError):
        return None  # The request that follows reports what is wrong with the server.


async def _listed(http: httpx2.AsyncClient, model: str) -> int | None:
    names = (model.lower(), f"{model.lower()}:latest")
    for loaded in (await http.get("api/ps")).raise_for_status().json()["models"] or ():
        if loaded["name"].lower() in names:
            return int(loaded.get("context_length") or _LEAST_WINDOW)
    return None
