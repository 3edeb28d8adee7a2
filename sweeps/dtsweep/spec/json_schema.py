"""The spec's JSON Schema, for editors. Only `dtsweep plan` knows all that can be wrong."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from dtcore.plugins.classes import PluginError
from dtcore.plugins.folders import look_in
from dtsweep.spec.own_settings import with_settings_of
from dtsweep.spec.schema import spec_with
from dtsweep.spec.values import built_in_settings
from dtsweep.text.errors import UserError

_TYPED_NUMBER = r"^[+-]?[\d_.]+([eE][+-]?\d+)?\s*[kKM]?$"
"""Such as 600_000 and 600k, which are text to an editor."""


def json_schema(classes: Iterable[str]) -> dict[str, Any]:
    """The schema of a spec, including the settings of these classes of the user's."""
    look_in(Path())
    settings = built_in_settings()
    for name in classes:
        try:
            settings = with_settings_of(name, settings)
        except PluginError as error:
            raise UserError(f"{name} cannot be used. {error}") from None
    schema = spec_with(settings, only=settings).model_json_schema(schema_generator=_AsTyped)
    del schema["required"]  # The name is the file's, unless it is given.
    schema["properties"]["extends"] = {"type": "string"}
    return {"$schema": _AsTyped.schema_dialect, **schema, "title": "A dtsweep spec"}


class _AsTyped(GenerateJsonSchema):
    """A schema generator that also allows the forms which `values` reads, such as 600k."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def int_schema(self, schema: Any) -> dict[str, Any]:
        return _or_typed(super().int_schema(schema))

    def float_schema(self, schema: Any) -> dict[str, Any]:
        return _or_typed(super().float_schema(schema))

    def list_schema(self, schema: Any) -> dict[str, Any]:
        return _or_lone(super().list_schema(schema))

    def tuple_schema(self, schema: Any) -> dict[str, Any]:
        listed = super().tuple_schema(schema)
        return _or_lone(listed) if "items" in listed else listed

    def typed_dict_schema(self, schema: Any) -> dict[str, Any]:
        return super().typed_dict_schema(schema) | {"type": ["object", "null"]}


def _or_typed(number: dict[str, Any]) -> dict[str, Any]:
    return number | {"type": [number["type"], "string"], "pattern": _TYPED_NUMBER}


def _or_lone(listed: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [listed, listed["items"]]}
