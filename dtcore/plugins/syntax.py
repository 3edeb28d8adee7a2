"""The fingerprint of a user's code, which changes only with edits that may change a result.

It is a hash of syntax trees, so comments and layout do not matter. Docstrings are left out, and so
are the functions that nothing can call, with the libraries that only those functions import.
"""

import ast
import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from dtcore.plugins.sources import Sources

WRAPPING_DECORATORS = {
    *("no_grad", "inference_mode", "enable_grad", "autocast", "compile", "disable", "script"),
    *("vmap", "vectorize", "jit", "njit", "cache", "lru_cache", "wraps", "contextmanager"),
}
"""These decorators of libraries only wrap a function, and do not register it anywhere."""
NAMESPACE_ACCESS = {"globals", "locals", "eval", "exec"}
ATTRIBUTE_LOOKUPS = {"getattr", "vars", "__dict__", "getmembers"}
"""These can find a function only if the code also has a module as a value."""
MODULE_GETTERS = {"import_module", "__import__", "getmodule"}
Modules = dict[str, ast.Module]


class CallRules(NamedTuple):
    """How to tell which of a module's functions may be called."""

    needs_naming: Callable[[ast.FunctionDef, Modules], bool]
    """Whether only code that names this function can call it."""
    may_call_any: Callable[[list[ast.stmt], Modules], bool]
    """Whether these statements may look up a function by a computed name."""


def _needs_naming(function: ast.FunctionDef, trees: Modules) -> bool:
    """A decorator may put its function in a registry, unless it is known only to wrap it."""
    statements = (node for tree in trees.values() for node in tree.body)
    defined = {node.name: node for node in statements if isinstance(node, ast.FunctionDef)}
    names = (_last_name(getattr(node, "func", node)) for node in function.decorator_list)
    return all(_only_wraps(defined[n]) if n in defined else n in WRAPPING_DECORATORS for n in names)


def _only_wraps(decorator: ast.FunctionDef) -> bool:
    """Whether a decorator just returns a function that calls its argument, or makes such a one."""
    match decorator.body:
        case [ast.FunctionDef() as inner, ast.Return(value=ast.Name())]:
            called = {_last_name(n.func) for n in ast.walk(inner) if isinstance(n, ast.Call)}
            return any(arg.arg in called for arg in decorator.args.args) or _only_wraps(inner)
    return False


def _may_call_any(statements: list[ast.stmt], trees: Modules) -> bool:
    nodes = [node for statement in statements for node in ast.walk(statement)]
    if any(isinstance(node, ast.Name) and node.id in NAMESPACE_ACCESS for node in nodes):
        return True
    words = words_in(statements)
    return bool(words & ATTRIBUTE_LOOKUPS and (words & MODULE_GETTERS or _has_module(nodes, trees)))


def _has_module(nodes: list[ast.AST], trees: Modules) -> bool:
    """Whether `sys.modules` or a user's module is used as a value, and not just before a dot."""
    modules = {"modules", *(word for name in trees for word in name.split("."))}
    aliases = (node for node in nodes if isinstance(node, ast.alias) and node.asname)
    modules |= {str(alias.asname) for alias in aliases if alias.name.split(".")[-1] in modules}
    dotted = (node for node in nodes if isinstance(node, ast.Attribute) and node.attr != "__dict__")
    not_values = {id(node.value) for node in dotted}
    not_values |= {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    return any(_last_name(node) in modules for node in nodes if id(node) not in not_values)


def _last_name(node: ast.AST) -> str:
    """Return "c" for both `c` and `a.b.c`."""
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


RULES = CallRules(_needs_naming, _may_call_any)


def fingerprint(names: Iterable[str], sources: Sources, rules: CallRules = RULES) -> str:
    """Hash the code that these classes and functions may run. Return "" if there are no sources."""
    trees = reachable_code(names, sources, rules)
    texts = sorted((module, ast.unparse(tree)) for module, tree in trees.items())
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:16] if texts else ""


def fingerprint_of_file(text: bytes) -> str:
    """Hash all the code in a file, whether or not anything calls it."""
    code = ast.unparse(_without_docstrings(ast.parse(text)))
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def reachable_code(names: Iterable[str], sources: Sources, rules: CallRules = RULES) -> Modules:
    """Return each module's tree, with only the code that these classes and functions may run."""
    trees = {source.module: _without_docstrings(ast.parse(source.text)) for source in sources}
    statements = [node for tree in trees.values() for node in tree.body]
    functions = (node for node in statements if isinstance(node, ast.FunctionDef))
    uncalled = [function for function in functions if rules.needs_naming(function, trees)]
    reached = [node for node in statements if node not in uncalled]
    words = {name.partition(":")[2] for name in names} | words_in(reached)
    while True:
        may_call_any = rules.may_call_any(reached, trees)
        called = [function for function in uncalled if may_call_any or function.name in words]
        if not called:
            break
        uncalled = [function for function in uncalled if function not in called]
        reached += called
        words |= words_in(called)
    unneeded = words_in(uncalled) - words
    user_packages = {module.partition(".")[0] for module in trees}
    for tree in trees.values():
        body = (node for node in tree.body if node not in uncalled)
        tree.body = [node for node in body if _trim_import(node, unneeded, user_packages)]
    return trees


def libraries_in(trees: Iterable[ast.Module]) -> Iterator[str]:
    """Yield the top-level packages that the code imports."""
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _without_docstrings(tree: ast.Module) -> ast.Module:
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _does_nothing(statement)]
    return tree


def _does_nothing(node: ast.AST) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Pass)


def words_in(nodes: Iterable[ast.AST]) -> set[str]:
    """Return every name, attribute and string in the code, and what it imports with `as`."""
    words = set()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        match node:
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.Constant(value=str(word)):
                words.add(word)
            case ast.alias(name=word, asname=str()):
                words.add(word)
    return words


def _trim_import(node: ast.stmt, unneeded: set[str], user_packages: set[str]) -> bool:
    """Remove the unneeded names from an import of a library. Return whether the statement stays."""
    if not isinstance(node, ast.Import | ast.ImportFrom) or vars(node).get("level"):
        return True

    def is_needed(alias: ast.alias) -> bool:
        package = (getattr(node, "module", None) or alias.name).partition(".")[0]
        bound_name = alias.asname or alias.name.partition(".")[0]
        return package in user_packages or bound_name not in unneeded

    node.names = list(filter(is_needed, node.names))
    return bool(node.names)
