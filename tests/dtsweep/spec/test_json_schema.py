import json

import jsonschema
import pytest
import yaml

from dtsweep.spec.bundled import bundled_specs
from tests.manual import EXTENDING, PAGES, ROOT, blocks

SCHEMA = json.loads((ROOT / "docs/spec.schema.json").read_text())
EDITOR = jsonschema.Draft202012Validator(SCHEMA)


def test_the_published_schema_is_the_codes(project):
    """To bring it up to date: dtsweep schema > docs/spec.schema.json"""
    EDITOR.check_schema(SCHEMA)
    assert json.loads(project.cli("schema").out) == SCHEMA


def test_an_editor_accepts_every_bundled_spec_and_example():
    examples = [text for page in PAGES if page != EXTENDING for text in blocks(page, "yaml")]
    for text in (*examples, *(file.read_text() for file in bundled_specs().values())):
        EDITOR.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "text",
    [
        "base: {widht: 4}",
        "base: {alpha: 2}",
        "base: {optimizer: lion}",
        "arms: {a: {lr: fast}}",
        "grid: {epochs: [1.5]}",
        "evaluate: [{iteration: 4}]",
        "seed: 3",
    ],
)
def test_an_editor_marks_a_mistake(text):
    assert not EDITOR.is_valid(yaml.safe_load(text))
