"""A program from a bare graph, for a build folder that holds nothing else."""

from collections.abc import Sequence

from spso.program.steps import Program, Step, constant
from spso.program.tables import Table
from spso.spec import graph as g
from spso.spec.binary32 import to_floats


def recovered(graph: g.Graph, tables: Sequence[Table]) -> Program:
    """Its constants are already rounded, and it knows no lines."""
    by_name = {table.name: table for table in tables}
    columns: list[Step] = []  # of small tables, whose elements the graph holds as scalars

    def step(node: g.Node) -> Step:
        match node:
            case g.Data(name, column, None) if (table := by_name[name]).rows > 1:
                row, column = divmod(column, table.columns)
                columns.append(Step("data", (), table.rows, (name, column)))
                return Step("item", (len(graph.nodes) + len(columns) - 1,), None, row)
            case g.Data(name, column):
                return Step("data", (), node.extent, (name, column))
            case g.Constant(words):
                return constant(to_floats(words))
            case g.Count(rows):
                return Step("count", detail=(rows.offset, ((rows.name, 1),)))
            case g.Apply(op):
                return Step(op.value, node.operands, node.extent)
            case g.Slice(_, detail) | g.Item(_, detail) | g.Reduce(detail) | g.Scan(detail):
                name = {g.Slice: "slice", g.Item: "item", g.Reduce: "reduce", g.Scan: "scan"}
                return Step(name[type(node)], (node.vector,), node.extent, detail)
            case _:
                return Step("input", (), node.extent)

    steps = [step(node) for node in graph.nodes]
    return Program(steps + columns, graph.outputs).pruned()
