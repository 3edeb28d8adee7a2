"""The spec's JSON Schema, for editors. It finds fewer mistakes than `dtsweep plan` does."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from dtcore.plugins.classes import PluginError
from dtcore.plugins.folders import look_in
from dtsweep.spec.settings_schema import spec_model
from dtsweep.spec.user_settings import with_settings_of
from dtsweep.spec.values import built_in_settings
from dtsweep.text.errors import UserError

_NUMBER_TEXT = r"^[+-]?[\d_.]+([eE][+-]?\d+)?\s*[kKM]?$"
"""Numbers such as 600_000 and 600k, which an editor takes for strings."""
_MAY_NAME_VARIABLES = ("arms", "ablate", "grid", "zip", "exclude", "search")


def json_schema(classes: Iterable[str]) -> dict[str, Any]:
    """Return the schema of a spec, including the settings of these user's classes."""
    look_in(Path())
    settings = built_in_settings()
    for name in classes:
        try:
            settings = with_settings_of(name, settings)
        except PluginError as error:
            raise UserError(f"{name} cannot be used. {error}") from None
    schema = spec_model(settings, only=settings).model_json_schema(schema_generator=_Lenient)
    del schema["required"]  # Only `name` is required, and it defaults to the file's name.
    schema["properties"]["extends"] = {"type": "string"}
    # A schema cannot know a spec's variables, so it does not check the sections that may vary them.
    checked = {name: schema["properties"][name] for name in _MAY_NAME_VARIABLES}
    schema["properties"] |= {name: {} for name in checked}
    schema |= {"if": {"not": {"required": ["variables"]}}, "then": {"properties": checked}}
    return {"$schema": _Lenient.schema_dialect, **schema, "title": "A dtsweep spec"}


class _Lenient(GenerateJsonSchema):
    """A schema generator that also allows the forms which `values` reads, such as 600k."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def int_schema(self, schema: Any) -> dict[str, Any]:
        return _or_text(super().int_schema(schema))

    def float_schema(self, schema: Any) -> dict[str, Any]:
        return _or_text(super().float_schema(schema))

    def list_schema(self, schema: Any) -> dict[str, Any]:
        return _or_single_item(super().list_schema(schema))

    def tuple_schema(self, schema: Any) -> dict[str, Any]:
        array = super().tuple_schema(schema)
        return _or_single_item(array) if "items" in array else array

    def typed_dict_schema(self, schema: Any) -> dict[str, Any]:
        return super().typed_dict_schema(schema) | {"type": ["object", "null"]}


def _or_text(number: dict[str, Any]) -> dict[str, Any]:
    return number | {"type": [number["type"], "string"], "pattern": _NUMBER_TEXT}


def _or_single_item(array: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [array, array["items"]]}
