"""Finds a function's source, and compiles its rewritten form over the same variables."""

import ast
import copy
import linecache
from collections.abc import Iterator
from functools import lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from spso.tracing.control.rewriting import RUNTIME, rewritten

_NAME = "_spso_function"

Definition = ast.FunctionDef | ast.Lambda


def converted(function: FunctionType, runtime: ModuleType) -> FunctionType:
    """The rewritten function, or the function itself if it has no source or needs no rewriting."""
    old = function.__code__
    code = None if RUNTIME in old.co_freevars else _code(old, old.co_filename)
    if code is None:
        return function
    cells = dict(zip(old.co_freevars, function.__closure__ or (), strict=True))
    cells[RUNTIME] = CellType(runtime)
    if not cells.keys() >= set(code.co_freevars):
        return function
    closure = tuple(cells[name] for name in code.co_freevars)
    new = FunctionType(code, function.__globals__, old.co_name, function.__defaults__, closure)
    new.__kwdefaults__, new.__dict__ = function.__kwdefaults__, function.__dict__
    return new


@lru_cache(maxsize=1024)
def _code(code: CodeType, file: str) -> CodeType | None:
    """Code objects of two files can be equal, so the file is part of the key."""
    linecache.checkcache(file)
    try:
        found = [
            each for each in _definitions("".join(linecache.getlines(file))) if _is(each[0], code)
        ]
        if not found:
            return None
        node, owner = copy.deepcopy(found[-1])  # of nested lambdas, the innermost
        return _compiled(node, owner, code).replace(co_name=code.co_name)
    except SyntaxError, RecursionError:
        return None


@lru_cache(maxsize=16)
def _definitions(text: str) -> list[tuple[Definition, str]]:
    """Each function, outermost first, with the class that its private names belong to."""

    def within(node: ast.AST, owner: str) -> Iterator[tuple[Definition, str]]:
        if isinstance(node, Definition):
            yield node, owner
        for child in ast.iter_child_nodes(node):
            yield from within(child, node.name if isinstance(node, ast.ClassDef) else owner)

    return list(within(ast.parse(text), "_"))


def _is(node: Definition, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first = min(each.lineno for each in (node, *node.decorator_list))
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    if (code.co_name, code.co_firstlineno) != ("<lambda>", node.lineno):
        return False
    body: Any = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if c or d]
    return bool(spans) and all(start <= first and last <= end for first, last in spans)


def _compiled(node: Definition, owner: str, like: CodeType) -> CodeType:
    """Compiles it inside a function that has its free variables. That one is never run."""
    arguments = node.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    if isinstance(node, ast.FunctionDef):
        node.name, node.decorator_list, node.returns = _NAME, [], None
    statement = rewritten(node)
    # Private names are mangled without leading underscores, which keep the real class visible.
    free = ", ".join((RUNTIME, *like.co_freevars))
    tree: Any = ast.parse(f"def _({free}):\n class ___{owner}: pass")
    is_lambda = isinstance(statement, ast.Lambda)
    tree.body[0].body[0].body = [ast.Expr(statement) if is_lambda else statement]
    code = compile(ast.fix_missing_locations(tree), like.co_filename, "exec", dont_inherit=True)
    for _ in "module", "function", "class":
        code = next(each for each in code.co_consts if isinstance(each, CodeType))
    return code
