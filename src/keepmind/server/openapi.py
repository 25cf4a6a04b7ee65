"""The OpenAPI document, with corrections to what FastAPI generates."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from keepmind.server.gate import needs_token
from keepmind.server.http.shapes import ErrorBody

_REF = "#/components/schemas/{model}"
_ERROR = {"application/json": {"schema": {"$ref": _REF.format(model="ErrorBody")}}}
_FAILURES = {"4XX": "Refused. Nothing was stored.", "5XX": "The database, the model or the sync remote failed."}


def describe(app: FastAPI) -> dict[str, Any]:
    """Build the document once, with our error bodies and bearer tokens in place of FastAPI's 422 responses."""
    if app.openapi_schema is not None:
        return app.openapi_schema
    document = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    components = document.setdefault("components", {})
    components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}}
    schemas = components.setdefault("schemas", {})
    error = ErrorBody.model_json_schema(ref_template=_REF, mode="serialization")
    schemas.update(error.pop("$defs"), ErrorBody=error)
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["security"] = [{"bearer": []}] if needs_token(path) else []
            operation["responses"].pop("422", None)
            for statuses, meaning in _FAILURES.items():
                operation["responses"].setdefault(statuses, {"description": meaning, "content": _ERROR})
    app.openapi_schema = document
    return document
