"""The schema, from the same types that read and write the bodies."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any, get_type_hints

import msgspec
from starlette.routing import compile_path

from ..._version import __version__
from .._dialects.dialect import Dialect

_RESOURCES = {
    "/": "A page on which to try each model. It needs no key",
    "/health": "200 if the server is ready. It needs no key",
    "/metrics": "Metrics for Prometheus",
    "/openapi.json": "This schema",
}


def document(dialects: Sequence[Dialect], has_key: bool) -> dict[str, Any]:
    routes = [(dialect, route) for dialect in dialects for route in dialect.routes]
    errors = {dialect: get_type_hints(dialect.error)["return"] for dialect in dialects}
    bodies = [own for _, route in routes for own in (route.request, route.response) if own]
    types = [*errors.values(), *bodies]
    schemas, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )

    def content(kind: Any, description: str) -> dict[str, Any]:
        schema = schemas[types.index(kind)]
        return {"description": description, "content": {"application/json": {"schema": schema}}}

    paths: dict[str, dict[str, Any]] = {
        path: {"get": {"summary": summary, "responses": {"200": {"description": summary}}}}
        for path, summary in _RESOURCES.items()
    }
    for dialect, route in routes:
        _, path, parameters = compile_path(route.path)
        operation: dict[str, Any] = {
            "tags": [dialect.name],
            "summary": inspect.getdoc(route.answer),
            "parameters": [
                {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
                for name in parameters
            ],
            "responses": {
                "200": content(route.response, "The answer"),
                "default": content(errors[dialect], "Why there is none"),
            },
        }
        if route.request:
            operation["requestBody"] = {**content(route.request, "The inputs"), "required": True}
        paths.setdefault(path, {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "sequenceprocessing", "version": __version__},
        "paths": paths,
        "security": [{"key": []}] if has_key else [],
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
