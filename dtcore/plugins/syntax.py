"""The fingerprint of a user's code, which only an edit that may change a result can change.

It is a hash of syntax trees, so comments and layout play no part. Docstrings are left out, and so
are the functions that nothing reaches, with the libraries that only those import.
"""

import ast
import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from dtcore.plugins.sources import Sources

ONLY_WRAPPING = {
    *("no_grad", "inference_mode", "enable_grad", "autocast", "compile", "disable", "script"),
    *("vmap", "vectorize", "jit", "njit", "cache", "lru_cache", "wraps", "contextmanager"),
}
"""Decorators of libraries that do not hand their function to anyone else."""
SEEING_ALL = {"globals", "locals", "eval", "exec"}
LOOKING_UP = {"getattr", "vars", "__dict__", "getmembers"}
"""These can find a function only in code that holds a module."""
GETTING_A_MODULE = {"import_module", "__import__", "getmodule"}
Modules = dict[str, ast.Module]


class Reach(NamedTuple):
    """How to tell which of a module's functions may be called."""

    is_idle: Callable[[ast.FunctionDef, Modules], bool]
    """Whether only code that names this function can call it."""
    finds_any: Callable[[list[ast.stmt], Modules], bool]
    """Whether these statements may look up a function by a name that they work out."""


def _is_idle(function: ast.FunctionDef, trees: Modules) -> bool:
    """A decorator may put its function in a registry, unless all that it does is to wrap it."""
    own = (node for tree in trees.values() for node in tree.body)
    defined = {node.name: node for node in own if isinstance(node, ast.FunctionDef)}
    names = (_word(getattr(each, "func", each)) for each in function.decorator_list)
    return all(_only_wraps(defined[n]) if n in defined else n in ONLY_WRAPPING for n in names)


def _only_wraps(decorator: ast.FunctionDef) -> bool:
    """Whether it only returns a function that calls what it was given, or makes such a one."""
    match decorator.body:
        case [ast.FunctionDef() as inner, ast.Return(value=ast.Name())]:
            called = {_word(node.func) for node in ast.walk(inner) if isinstance(node, ast.Call)}
            return any(each.arg in called for each in decorator.args.args) or _only_wraps(inner)
    return False


def _finds_any(statements: list[ast.stmt], trees: Modules) -> bool:
    nodes = [node for statement in statements for node in ast.walk(statement)]
    if any(isinstance(node, ast.Name) and node.id in SEEING_ALL for node in nodes):
        return True
    words = words_in(statements)
    return bool(words & LOOKING_UP and (words & GETTING_A_MODULE or _holds_a_module(nodes, trees)))


def _holds_a_module(nodes: list[ast.AST], trees: Modules) -> bool:
    """Whether `sys.modules`, or a module of the user's, is used as a value in its own right."""
    modules = {"modules", *(part for name in trees for part in name.split("."))}
    aliases = (node for node in nodes if isinstance(node, ast.alias) and node.asname)
    modules |= {str(each.asname) for each in aliases if each.name.split(".")[-1] in modules}
    dotted = (node for node in nodes if isinstance(node, ast.Attribute) and node.attr != "__dict__")
    only_named = {id(node.value) for node in dotted}
    only_named |= {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    return any(_word(node) in modules for node in nodes if id(node) not in only_named)


def _word(node: ast.AST) -> str:
    """A name, or the last part of a dotted one."""
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


REACH = Reach(_is_idle, _finds_any)


def fingerprint(names: Iterable[str], sources: Sources, reach: Reach = REACH) -> str:
    """It is empty where there are no sources."""
    trees = reached(names, sources, reach)
    texts = sorted((module, ast.unparse(tree)) for module, tree in trees.items())
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:16] if texts else ""


def fingerprint_of_file(text: bytes) -> str:
    """Of all the code in it."""
    code = ast.unparse(_without_docstrings(ast.parse(text)))
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def reached(names: Iterable[str], sources: Sources, reach: Reach = REACH) -> Modules:
    """Each module's tree, with only what may have a part in these classes and functions."""
    trees = {each.module: _without_docstrings(ast.parse(each.text)) for each in sources}
    statements = [node for tree in trees.values() for node in tree.body]
    waiting = [n for n in statements if isinstance(n, ast.FunctionDef) and reach.is_idle(n, trees)]
    running = [node for node in statements if node not in waiting]
    words = {name.partition(":")[2] for name in names} | words_in(running)
    while called := waiting if reach.finds_any(running, trees) else _named(waiting, words):
        waiting = [function for function in waiting if function not in called]
        running += called
        words |= words_in(called)
    unneeded, own = words_in(waiting) - words, {module.partition(".")[0] for module in trees}
    for tree in trees.values():
        kept = (node for node in tree.body if node not in waiting)
        tree.body = [node for node in kept if _remains(node, unneeded, own)]
    return trees


def _named(functions: list[ast.FunctionDef], words: set[str]) -> list[ast.FunctionDef]:
    return [function for function in functions if function.name in words]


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


def words_in(nodes: Iterable[ast.AST]) -> set[str]:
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
