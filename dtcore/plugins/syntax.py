"""The fingerprint of a user's code, which only an edit that may change a result can change.

It is a hash of syntax trees, so comments and layout play no part. Docstrings are left out, and so
are the functions that nothing reaches, with the libraries that only those import.
"""

import ast
import hashlib
from collections.abc import Iterable, Iterator

from dtcore.plugins.sources import Sources

FINDING_BY_NAME = {"globals", "locals", "vars", "getattr", "eval", "exec", "__dict__", "modules"}
"""Code that has one of these words may reach any function."""


def fingerprint(names: Iterable[str], sources: Sources) -> str:
    """It is empty where there are no sources."""
    texts = sorted((module, ast.unparse(tree)) for module, tree in reached(names, sources).items())
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:16] if texts else ""


def reached(names: Iterable[str], sources: Sources) -> dict[str, ast.Module]:
    """Each module's tree, with only what may have a part in these classes and functions."""
    trees = {each.module: _without_docstrings(ast.parse(each.text)) for each in sources}
    statements = [node for tree in trees.values() for node in tree.body]
    waiting = [n for n in statements if isinstance(n, ast.FunctionDef) and not n.decorator_list]
    words = {name.partition(":")[2] for name in names}
    words |= _words(node for node in statements if node not in waiting)
    while called := [f for f in waiting if f.name in words or words & FINDING_BY_NAME]:
        waiting = [function for function in waiting if function not in called]
        words |= _words(called)
    unneeded, own = _words(waiting) - words, {module.partition(".")[0] for module in trees}
    for tree in trees.values():
        kept = (node for node in tree.body if node not in waiting)
        tree.body = [node for node in kept if _remains(node, unneeded, own)]
    return trees


def libraries_in(trees: Iterable[ast.Module]) -> Iterator[str]:
    """The top-level names that they import."""
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _without_docstrings(tree: ast.Module) -> ast.Module:
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [each for each in body if not _does_nothing(each)]
    return tree


def _does_nothing(node: ast.AST) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Pass)


def _words(nodes: Iterable[ast.AST]) -> set[str]:
    """Every name, attribute and string in them, and what they import under another name."""
    found = set()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        match node:
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.Constant(value=str(word)):
                found.add(word)
            case ast.alias(name=word, asname=str()):
                found.add(word)
    return found


def _remains(node: ast.stmt, unneeded: set[str], own: set[str]) -> bool:
    """Take the unneeded names out of an import of a library, and say whether any is left."""
    if not isinstance(node, ast.Import | ast.ImportFrom) or vars(node).get("level"):
        return True

    def needed(alias: ast.alias) -> bool:
        library = (getattr(node, "module", None) or alias.name).partition(".")[0]
        return library in own or (alias.asname or alias.name.partition(".")[0]) not in unneeded

    node.names = list(filter(needed, node.names))
    return bool(node.names)
