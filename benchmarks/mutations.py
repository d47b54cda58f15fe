"""Small wrong edits of Python source, each of one operator, number or choice."""

import ast
import copy
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_OPPOSITES = [
    *((ast.Add, ast.Sub), (ast.BitAnd, ast.BitOr), (ast.LShift, ast.RShift), (ast.And, ast.Or)),
    *((ast.Lt, ast.LtE), (ast.Gt, ast.GtE), (ast.Eq, ast.NotEq)),
]
_OPERATORS = (
    dict(_OPPOSITES)
    | {second: first for first, second in _OPPOSITES}
    | {ast.BitXor: ast.BitOr, ast.Mult: ast.Add, ast.FloorDiv: ast.Mod, ast.Mod: ast.FloorDiv}
)
_METHODS = {"any": "all", "all": "any", "minimum": "maximum", "maximum": "minimum"}
_CHOICES = "Mux", "np.where"


class Fault(NamedTuple):
    path: str
    line: int
    statement: range  # its lines; Python may report any of them as run
    context: str  # the text of its own line
    start: int  # in the file's bytes
    before: str
    after: str

    def __str__(self) -> str:
        return " ".join(f"{self.path}: {self.context}: {self.before} -> {self.after}".split())

    def planted(self, source: bytes) -> bytes:
        end = self.start + len(self.before.encode())
        return source[: self.start] + f"({self.after})".encode() + source[end:]


def faults(root: Path, path: Path) -> Iterator[Fault]:
    source = path.read_bytes()
    lines = source.splitlines(keepends=True)
    for node, statement in _expressions(ast.parse(source), range(0)):
        for wrong in _wrong(node):
            start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
            before = ast.get_source_segment(source.decode(), node) or ""
            place = path.relative_to(root).as_posix(), node.lineno, statement
            yield Fault(*place, lines[node.lineno - 1].decode(), start, before, ast.unparse(wrong))


def _expressions(node: ast.AST, statement: range) -> Iterator[tuple[ast.expr, range]]:
    """But for types, messages, assertions and what decides only a size or its estimate."""
    is_of_size = isinstance(node, ast.FunctionDef) and ast.unparse(node.returns or node) == "Size"
    is_of_size |= isinstance(node, ast.Call) and ast.unparse(node.func) == "Size"
    is_of_size |= isinstance(node, ast.keyword) and node.arg == "reset_less"
    if is_of_size or isinstance(node, ast.Assert | ast.Raise | ast.JoinedStr | ast.pattern):
        return
    if isinstance(node, ast.stmt):
        statement = range(node.lineno, (node.end_lineno or node.lineno) + 1)
    if isinstance(node, ast.expr):
        yield node, statement
    types = getattr(node, "annotation", None), getattr(node, "returns", None)
    for child in ast.iter_child_nodes(node):
        if child not in types:
            yield from _expressions(child, statement)


def _wrong(node: ast.expr) -> Iterator[ast.expr]:
    match wrong := copy.deepcopy(node):
        case ast.BinOp() | ast.BoolOp() if type(wrong.op) in _OPERATORS:
            wrong.op = _OPERATORS[type(wrong.op)]()
        case ast.Compare(ops=[op, *_]) if type(op) in _OPERATORS:
            wrong.ops[0] = _OPERATORS[type(op)]()
        case ast.UnaryOp(op=ast.Invert() | ast.Not()):
            wrong = wrong.operand
        case ast.Constant(value=bool(value)):
            wrong.value = not value
        case ast.Constant(value=int(value)):
            wrong.value = value - 1 if value else 1
        case ast.Call(func=ast.Attribute(attr=name) as method) if name in _METHODS:
            method.attr = _METHODS[name]
        case ast.Call(args=[test, one, other]) if ast.unparse(wrong.func) in _CHOICES:
            wrong.args = [test, other, one]
        case _:
            return
    yield wrong
