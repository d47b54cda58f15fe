"""Rewrites a function's syntax tree, so that runtime.py decides how its control flow runs.

Each block becomes a closure over the function's variables, and `return`, `break` and `continue`
become flags that guard the statements after them:

    if a > 0:                 def then(): nonlocal value, returned; value, returned = a, True
        return a              branch(a > 0, then, None)
    b = -a                    def rest(): nonlocal b; b = -a
                              branch(returned, None, rest)

On real values the new function does what the old one did. Lines keep their numbers.
"""

import ast
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

RUNTIME = "_spso"  # the name by which the new code knows runtime.py
_VALUE, _RETURNED, _BLOCK, _ITEM = (f"_spso_{n}" for n in ("value", "returned", "block", "item"))
_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef
_NEED_THEIR_FRAME = {"locals", "vars", "globals", "eval", "exec", "super"}
_TAKE_EVERY_ITEM = {"sum", "fsum", "prod", "min", "max", "list", "tuple", "fromiter", "sorted"}

Statements = list[ast.stmt]


def rewritten(function: ast.FunctionDef | ast.Lambda) -> Any:
    """The same node, changed."""
    return _Expressions().visit(function)


def _own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and all in them, but nothing inside another function."""
    for node in nodes:
        yield node
        if not isinstance(node, _SCOPES):
            yield from _own_nodes(ast.iter_child_nodes(node))


def _bound_names(statements: Statements) -> set[str]:
    nodes = list(_own_nodes(statements))
    targets = (node.target for node in nodes if isinstance(node, ast.comprehension))
    private = set(map(id, _own_nodes(targets)))
    names: set[str | None] = set()
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(None if id(node) in private else node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        else:  # a definition, a handler or a pattern
            names.add(getattr(node, "name", None) or getattr(node, "rest", None))
    return {name for name in names if name and not name.startswith(_BLOCK)}


def _expression(text: str, at: ast.AST, **parts: ast.AST) -> Any:
    return _statement(text, at, **parts).value


def _statement(text: str, at: ast.AST, **parts: Any) -> Any:
    """`text` on the line of `at`, with `parts` in place of their names."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        ast.copy_location(node, at)
        if hasattr(node, "end_lineno"):
            node.end_lineno, node.end_col_offset = node.lineno, node.col_offset  # type: ignore[attr-defined]

    class Filling(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> Any:
            return parts.get(node.id, node)

    return Filling().visit(tree).body[0]


def _can_wait(node: ast.AST) -> bool:
    """Whether an expression means the same inside a `lambda`."""
    bound = ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await
    return not any(isinstance(each, bound) for each in ast.walk(node))


class _Expressions(ast.NodeTransformer):
    """Hands calls, indexing and the operators that branch to the runtime, and lifts real arrays."""

    first_argument = "self"

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        own = list(_own_nodes(node.body))
        is_generator = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in own)
        names = {each.id for each in own if isinstance(each, ast.Name)}
        is_plain = is_generator or names & _NEED_THEIR_FRAME - {"super"}
        inner = _Expressions() if is_plain else _Statements(node)
        inner.first_argument = next((a.arg for a in node.args.posonlyargs + node.args.args), "self")
        node.body = inner.body_of(node)
        return node

    def body_of(self, function: ast.FunctionDef) -> Statements:
        return [self.visit(statement) for statement in function.body]

    def visit_ClassDef(self, node: ast.AST) -> Any:
        return node

    visit_AsyncFunctionDef = visit_MatchValue = visit_MatchClass = visit_MatchMapping = (
        visit_ClassDef
    )

    def visit_Name(self, node: ast.Name | ast.Attribute) -> Any:
        self.generic_visit(node)
        is_read = isinstance(node.ctx, ast.Load)
        return _expression(f"{RUNTIME}.lifted(V)", node, V=node) if is_read else node

    visit_Attribute = visit_Name

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        node.value = _expression(f"{RUNTIME}.indexable(V)", node, V=node.value)
        is_read = isinstance(node.ctx, ast.Load)
        return _expression(f"{RUNTIME}.lifted(V)", node, V=node) if is_read else node

    def visit_Call(self, node: ast.Call, through: str = "call") -> Any:
        name = getattr(node.func, "id", None)
        if name == "super" and not node.args:
            return _expression(f"super(__class__, {self.first_argument})", node)
        if name in _NEED_THEIR_FRAME:
            return node
        match node.args:
            case [ast.GeneratorExp() as items, *_]:
                if (name or getattr(node.func, "attr", None)) in _TAKE_EVERY_ITEM:
                    node.args[0] = ast.copy_location(
                        ast.ListComp(items.elt, items.generators), items
                    )
        visit = self.header if through == "iterable" else self.visit
        node.args = [self.visit(node.func), *map(visit, node.args)]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        node.func = _expression(f"{RUNTIME}.{through}", node)
        return node

    def header(self, node: ast.expr) -> Any:
        """What a `for` runs over."""
        name = getattr(getattr(node, "func", None), "id", None)
        if isinstance(node, ast.Call) and name in ("range", "zip", "enumerate", "reversed"):
            return self.visit_Call(node, "iterable")
        return self.visit(node)

    def visit_ListComp(self, node: ast.ListComp) -> Any:
        (source, *others), waits = node.generators, _can_wait(node)
        if others or source.ifs or source.is_async or not waits:
            return self.generic_visit(node)
        items = self.header(source.iter)
        source.iter, node.elt = _expression(f"[{_ITEM}]", node), self.visit(node.elt)
        return _expression(f"{RUNTIME}.collected(I, lambda {_ITEM}: V)", node, I=items, V=node)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        self.generic_visit(node)
        text = f"{RUNTIME}.branch(T, lambda: A, lambda: B)"
        parts = {"T": node.test, "A": node.body, "B": node.orelse}
        return _expression(text, node, **parts) if _can_wait(node) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        self.generic_visit(node)
        if not _can_wait(node):
            return node
        text = f"{RUNTIME}.{'and_' if isinstance(node.op, ast.And) else 'or_'}(A, lambda: B)"
        *others, result = node.values
        for value in reversed(others):
            result = _expression(text, node, A=value, B=result)
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        is_not = isinstance(node.op, ast.Not)
        return _expression(f"{RUNTIME}.not_(V)", node, V=node.operand) if is_not else node

    def visit_Compare(self, node: ast.Compare) -> Any:
        """`a < b < c` is `a < b and b < c`, with `b` worked out once."""
        self.generic_visit(node)
        return self._unchained(node) if _can_wait(node) else node

    def _unchained(self, node: ast.Compare) -> Any:
        if len(node.ops) == 1:
            return node
        left, middle = (_expression(name, node) for name in ("_spso_left", "_spso_middle"))
        first = ast.copy_location(ast.Compare(left, node.ops[:1], [middle]), node)
        rest = ast.copy_location(ast.Compare(middle, node.ops[1:], node.comparators[1:]), node)
        text = f"(lambda _spso_left, _spso_middle: {RUNTIME}.and_(F, lambda: R))(A, B)"
        parts = {"F": first, "R": self._unchained(rest), "A": node.left, "B": node.comparators[0]}
        return _expression(text, node, **parts)


class _Statements(_Expressions):
    """Also rewrites the control flow of one function."""

    def __init__(self, function: ast.FunctionDef) -> None:
        own = list(_own_nodes(function.body))
        self._declarations = [each for each in own if isinstance(each, ast.Global | ast.Nonlocal)]
        self._globals = {
            n for d in self._declarations if isinstance(d, ast.Global) for n in d.names
        }
        self._numbers = count()
        self._flags: dict[type, str] = {ast.Return: _RETURNED}  # that each kind of exit sets here

    def body_of(self, function: ast.FunctionDef) -> Statements:
        declared = {name for each in self._declarations for name in each.names}
        # The closures need each of their variables to belong to the function.
        names = sorted(_bound_names(function.body) - declared | {_VALUE})
        last = function.body[-1]
        body = self._block([*function.body, _statement("return", last)])
        flags = [f"_spso_{kind}{n}" for n in range(next(self._numbers)) for kind in ("b", "c")]
        return [
            *self._declarations,
            _statement(f"if False: {' = '.join(names + flags)} = None", function),
            _statement(f"{_RETURNED} = False", function),
            *body,
            _statement(f"return {_VALUE}", last),
        ]

    def _block(self, statements: Statements) -> Statements:
        result: Statements = []
        for index, statement in enumerate(statements, 1):
            exits = self._exits([statement])
            new = self.visit(statement)
            result += new if isinstance(new, list) else [new]
            if isinstance(statement, ast.Return | ast.Break | ast.Continue):
                break
            if exits and statements[index:]:
                return result + self._unless(exits, self._block(statements[index:]), statement)
        return result

    def _exits(self, statements: Statements) -> list[str]:
        """The flags by which these statements may leave their block."""
        nodes = list(_own_nodes(statements))
        loops = [node for node in nodes if isinstance(node, ast.For | ast.While)]
        inner = {id(node) for each in loops for node in _own_nodes(each.body)}
        kinds = {type(n) for n in nodes if isinstance(n, ast.Return) or id(n) not in inner}
        return [flag for kind, flag in self._flags.items() if kind in kinds]

    def _closure(
        self, body: Statements, at: ast.AST, parameter: str = ""
    ) -> tuple[Statements, str]:
        """Its definition, and its name."""
        if not body:
            return [], "None"
        name, names = f"{_BLOCK}{next(self._numbers)}", _bound_names(body)
        scopes = ("global", names & self._globals), ("nonlocal", names - self._globals)
        closure = _statement(f"def {name}({parameter}): pass", at)
        closure.body = [
            _statement(f"{s} {', '.join(sorted(n))}", at) for s, n in scopes if n
        ] + body
        return [closure], name

    def _unless(self, flags: list[str], body: Statements, at: ast.AST) -> Statements:
        if not flags or not body:
            return body
        definition, name = self._closure(body, at)
        return [*definition, _statement(f"{RUNTIME}.branch({_any(flags)}, None, {name})", at)]

    def _exit(self, node: ast.Break | ast.Continue | ast.Return) -> Statements:
        return [_statement(f"{self._flags[type(node)]} = True", node)]

    visit_Break = visit_Continue = _exit

    def visit_Return(self, node: ast.Return) -> Statements:
        value = self.visit(node.value) if node.value else _expression("None", node)
        return [_statement(f"{_VALUE} = V", node, V=value), *self._exit(node)]

    def visit_Global(self, node: ast.AST) -> Any:
        return _statement("pass", node)

    visit_Nonlocal = visit_Global

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value is None:
            return _statement("pass", node)
        return self.visit(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_If(self, node: ast.If) -> Statements:
        test = self.visit(node.test)
        then, first = self._closure(self._block(node.body), node)
        otherwise, second = self._closure(self._block(node.orelse), node)
        return [
            *then,
            *otherwise,
            _statement(f"{RUNTIME}.branch(T, {first}, {second})", node, T=test),
        ]

    def visit_Assert(self, node: ast.Assert) -> Statements:
        return self.visit_If(_statement("if not T: raise AssertionError", node, T=node.test))

    def visit_Raise(self, node: ast.Raise) -> Any:
        self.generic_visit(node)
        node.exc = node.exc and _expression(f"{RUNTIME}.deliberate(E)", node, E=node.exc)
        return node

    def _loop_parts(
        self, node: ast.For | ast.While
    ) -> tuple[Statements, list[str], Statements, Statements]:
        """What goes before a loop, the flags that end it, its body, and what goes after it."""
        outer, number = self._flags, next(self._numbers)
        self._flags = outer | {ast.Break: f"_spso_b{number}", ast.Continue: f"_spso_c{number}"}
        exits = self._exits(node.body)

        def lowered(kind: type) -> Statements:
            flag = self._flags[kind]
            return [_statement(f"{flag} = False", node)] * (flag in exits)

        before, body = lowered(ast.Break), lowered(ast.Continue) + self._block(node.body)
        ends = [flag for flag in exits if flag != self._flags[ast.Continue]]
        self._flags = outer
        return before, ends, body, self._unless(ends, self._block(node.orelse), node)

    def visit_For(self, node: ast.For) -> Statements:
        items = self.header(node.iter)
        before, ends, body, after = self._loop_parts(node)
        target = _statement(f"T = {_ITEM}", node, T=self.visit(node.target))
        trip, name = self._closure(self._unless(ends, [target, *body], node), node, _ITEM)
        run = _statement(f"{RUNTIME}.loop(I, {name}, lambda: {_any(ends)})", node, I=items)
        return [*before, *trip, run, *after]

    def visit_While(self, node: ast.While) -> Statements:
        test = self.visit(node.test)
        before, ends, node.body, after = self._loop_parts(node)
        node.test, node.orelse = _expression(f"not {_any(ends)} and T", node, T=test), []
        return [*before, node, *after]

    def visit_With(self, node: ast.With) -> Any:
        node.items, node.body = [self.visit(item) for item in node.items], self._block(node.body)
        return node

    def visit_match_case(self, node: ast.match_case) -> Any:
        node.body = self._block(node.body)
        return node

    def visit_Try(self, node: ast.Try) -> Any:
        exits = self._exits(node.body)
        body = self._block(node.body)
        if node.handlers:
            inner = _statement(f"try:\n with {_ITEM}: pass\nexcept: pass", node)
            inner.body[0].body, inner.handlers = body, node.handlers
            for handler in node.handlers:
                handler.body = self._block(handler.body)
            inner.orelse = self._unless(exits, self._block(node.orelse), node)
            definition, name = self._closure([inner], node, _ITEM)
            types = ", ".join(
                ast.unparse(h.type) if h.type else "BaseException" for h in node.handlers
            )
            body = [*definition, _statement(f"{RUNTIME}.attempt({name}, ({types},))", node)]
        if not node.finalbody:
            return body
        return ast.copy_location(ast.Try(body, [], [], self._block(node.finalbody)), node)


def _any(flags: list[str]) -> str:
    return f"{RUNTIME}.either({', '.join(flags)})"
