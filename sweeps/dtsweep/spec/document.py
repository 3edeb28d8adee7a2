"""YAML as plain lists, dicts and text, with the line that each key came from.

Every scalar but null stays text. YAML's own guesses are wrong for a spec (`1e-3` is a string and
`no` is false, even as an arm's name), so values are typed later, by the setting that they are for.
"""

from dataclasses import dataclass, field
from typing import Any

import yaml

from dtsweep.spec.formulas import OMEGACONF
from dtsweep.text.errors import UserError

MAX_BYTES = 1_000_000
MAX_DEPTH = 20

Key = tuple[str | int, ...]
Mistake = tuple[Key, str]
"""The key of the spec that is wrong, and a sentence that goes on from its name."""


@dataclass
class Document:
    content: Any
    places: dict[Key, str]
    """Such as "alpha.yaml:7"."""
    mistakes: list[str] = field(default_factory=list)
    layers: dict[Key, int] = field(default_factory=dict)
    """For each part that was put over another spec: how many specs lie under it."""
    top_layer: int = 0

    def layer_of(self, key: Key) -> int:
        """It is higher for what a spec adds than for what it inherits, and highest for `--set`."""
        return max((self.layers.get(key[:n], 0) for n in range(len(key) + 1)), default=0)

    def nearest(self, key: Key) -> Key:
        """The longest part of `key` that the user wrote."""
        return next((key[:n] for n in range(len(key), 0, -1) if key[:n] in self.places), ())

    def _as_written(self, key: Key) -> Key:
        """Without the index of a lone mapping that stands for a list of one."""
        at = len(self.nearest(key))
        lone = key[at : at + 1] == (0,) and (*key[:at], *key[at + 1 : at + 2]) in self.places
        return (*key[:at], *key[at + 1 :]) if lone else key

    def say(self, key: Key, sentence: str) -> str:
        """A message with place and key. `sentence` goes on from the key's name."""
        key = self._as_written(key)
        written = self.nearest(key)
        indexed_lone_value = all(isinstance(part, int) for part in key[len(written) :])
        shown = written if indexed_lone_value else key
        return f"{self.places[written]}: {dotted(shown)} {sentence}"


class _AsTyped(yaml.SafeDumper):
    """A spec's values are kept as text, and here need no quotes to stay so."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        nothing = value == "null" and kind is yaml.ScalarNode
        return super().resolve(kind, value, implicit if nothing else (False, False))  # type: ignore[no-untyped-call]


def as_yaml(content: Any, **layout: Any) -> str:
    """The text that `parse` reads this from."""
    layout = {"sort_keys": False, "default_flow_style": None, "allow_unicode": True} | layout
    return str(yaml.dump(content, Dumper=_AsTyped, **layout)).strip()


def dotted(key: Key) -> str:
    text = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)
    return text.removeprefix(".") or "the spec"


def parse(text: bytes, source: str, *, lines: bool = True) -> Document:
    if len(text) > MAX_BYTES:
        raise UserError(f"{source} is over 1 MB. Is it a spec?")

    def place(mark: Any) -> str:
        return f"{source}:{mark.line + 1}" if lines else source

    try:
        _check_size(text, source)
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        reason = ", ".join(filter(None, (error.context, error.problem)))
        hint = "Indent with spaces, not tabs." if "\\t" in reason else _SYNTAX_HINT
        if b"${" in text:
            hint = OMEGACONF
        if "\N{NO-BREAK SPACE}".encode() in text:
            hint += " It has no-break spaces, as text from a web page may: use plain ones."
        raise UserError(f"{place(error.problem_mark)}: not valid YAML: {reason}. {hint}") from None
    except yaml.YAMLError:
        raise UserError(f"{source} is not text in UTF-8 or UTF-16. Save it as UTF-8.") from None

    document = Document(None, {(): f"{source}:1" if lines else source})

    def convert(node: yaml.Node, key: Key) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                document.places[*key, index] = place(item.start_mark)
            return [convert(item, (*key, index)) for index, item in enumerate(node.value)]

        merged: dict[str, Any] = {}
        own = {}
        for name, value in sorted(node.value, key=lambda pair: not pair[0].tag.endswith(":merge")):
            where = place(name.start_mark)
            if name.tag.endswith(":merge"):
                for other in value.value[::-1] if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(other, yaml.MappingNode):
                        raise UserError(f"{where}: `<<` merges mappings only.")
                    merged |= convert(other, key)
            elif not isinstance(name, yaml.ScalarNode):
                document.mistakes.append(
                    f"{where}: a key is a list or a mapping. Put it in quotes."
                )
            elif name.value in own:
                first, again = document.places[*key, name.value], dotted((*key, name.value))
                document.mistakes.append(f"{where}: {again} is already set at {first}. Keep one.")
            else:
                document.places[*key, name.value] = where
                own[name.value] = convert(value, (*key, name.value))
        return merged | own

    document.content = None if root is None else convert(root, ())
    return document


_SYNTAX_HINT = "Check the brackets, quotes and indentation here and on the line before."


def _check_size(text: bytes, source: str) -> None:
    """Measure the document as it would be with its aliases expanded, without expanding them."""
    anchors: dict[str | None, tuple[int, int]] = {}  # Each one's size and height.
    unclosed: list[tuple[str | None, int]] = []  # Each one's anchor, and the size before it.
    heights, size = [0], 0
    for event in yaml.parse(text, Loader=yaml.SafeLoader):
        height = 0
        if isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = (len(event.value) + 1, 0)
            size += len(event.value) + 1
        elif isinstance(event, yaml.AliasEvent):
            within_itself = any(anchor == event.anchor for anchor, _ in unclosed)
            added, height = (0, MAX_DEPTH) if within_itself else anchors.get(event.anchor, (0, 0))
            size += added
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, size))
            heights.append(0)
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), height = unclosed.pop(), heights.pop() + 1
            anchors[anchor] = (size - before, height)
        heights[-1] = max(heights[-1], height)
        if len(unclosed) + height > MAX_DEPTH or size > MAX_BYTES:
            limit = "1 MB" if size > MAX_BYTES else f"{MAX_DEPTH} levels deep"
            where = f"{source}:{event.start_mark.line + 1}" if event.start_mark else source
            raise UserError(f"{where}: with its aliases expanded, the spec is over {limit}.")
