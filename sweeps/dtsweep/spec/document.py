"""Parsing YAML into plain lists, dicts and text, with the line that each key came from.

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
_SYNTAX_HINT = "Check the brackets, quotes and indentation here and on the line before."

Key = tuple[str | int, ...]
Mistake = tuple[Key, str]
"""The key of the spec that is wrong, and a sentence that continues from the key's name."""


@dataclass
class Document:
    content: Any
    places: dict[Key, str]
    """Where each key was written, such as "alpha.yaml:7"."""
    mistakes: list[str] = field(default_factory=list)
    layers: dict[Key, int] = field(default_factory=dict)
    """For each key that overrides an extended spec, the number of specs beneath it."""
    top_layer: int = 0

    def layer_of(self, key: Key) -> int:
        """Rank a key: what a spec adds is above what it inherits, and `--set` is highest."""
        return max((self.layers.get(key[:n], 0) for n in range(len(key) + 1)), default=0)

    def nearest(self, key: Key) -> Key:
        """Return the longest prefix of `key` that the user wrote."""
        return next((key[:n] for n in range(len(key), 0, -1) if key[:n] in self.places), ())

    def say(self, key: Key, sentence: str) -> str:
        """Return a message with the key's place and name, which `sentence` continues."""
        # A single value may stand for a list of one. The message omits the index that it got.
        depth = len(self.nearest(key))
        head, rest = key[:depth], key[depth:]
        if rest[:1] == (0,) and head + rest[1:2] in self.places:
            key = head + rest[1:]
        written = self.nearest(key)
        if all(isinstance(step, int) for step in key[len(written) :]):
            key = written
        return f"{self.places[written]}: {dotted(key)} {sentence}"


class _UnquotedDumper(yaml.SafeDumper):
    """Writes text such as 1e-3 or true without quotes, since `parse` reads it as text anyway."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        is_null = value == "null" and kind is yaml.ScalarNode
        return super().resolve(kind, value, implicit if is_null else (False, False))  # type: ignore[no-untyped-call]


def as_yaml(content: Any, **layout: Any) -> str:
    """Return YAML text from which `parse` would read this content."""
    layout = {"sort_keys": False, "default_flow_style": None, "allow_unicode": True} | layout
    return str(yaml.dump(content, Dumper=_UnquotedDumper, **layout)).strip()


def dotted(key: Key) -> str:
    text = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in key)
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
        written = {}
        for name, value in sorted(node.value, key=lambda pair: not pair[0].tag.endswith(":merge")):
            where = place(name.start_mark)
            if name.tag.endswith(":merge"):
                for other in value.value[::-1] if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(other, yaml.MappingNode):
                        raise UserError(f"{where}: `<<` merges mappings only.")
                    merged |= convert(other, key)
            elif not isinstance(name, yaml.ScalarNode):
                document.mistakes.append(f"{where}: a key is a list or a mapping. Quote it.")
            elif name.value in written:
                first = document.places[*key, name.value]
                again = dotted((*key, name.value))
                document.mistakes.append(f"{where}: {again} is already set at {first}. Keep one.")
            else:
                document.places[*key, name.value] = where
                written[name.value] = convert(value, (*key, name.value))
        return merged | written

    document.content = None if root is None else convert(root, ())
    return document


def _check_size(text: bytes, source: str) -> None:
    """Measure the document as it would be with its aliases expanded, without expanding them."""
    anchors: dict[str | None, tuple[int, int]] = {}  # The size and height of each anchor.
    unclosed: list[tuple[str | None, int]] = []  # Each open collection's anchor and offset.
    heights = [0]
    size = 0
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
            anchor, offset = unclosed.pop()
            height = heights.pop() + 1
            anchors[anchor] = (size - offset, height)
        heights[-1] = max(heights[-1], height)
        if len(unclosed) + height > MAX_DEPTH or size > MAX_BYTES:
            limit = "1 MB" if size > MAX_BYTES else f"{MAX_DEPTH} levels deep"
            where = f"{source}:{event.start_mark.line + 1}" if event.start_mark else source
            raise UserError(f"{where}: with its aliases expanded, the spec is over {limit}.")
