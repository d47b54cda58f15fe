"""`spso list`."""

from typing import Any

import click

from spso.cli.output import Output, reporting


@click.command("list")
@reporting("problems", "methods", "boards")
def listing(output: Output) -> None:
    """List problems, methods with their defaults, and boards."""
    from rich.console import Console
    from rich.table import Table

    from spso.boards.catalog import BOARDS
    from spso.problems import BUILTINS
    from spso.spec.methods import BUILT_IN, Method

    output.facts["problems"] = [
        {
            "name": entry.name,
            "alias": entry.alias,
            "dim": entry.dim,
            "bounds": (-entry.half_width, entry.half_width),
            "description": entry.description,
        }
        for entry in BUILTINS.values()
    ]
    output.facts["methods"] = [
        {"name": name, "defaults": dict(Method(name).coefficients)} for name in BUILT_IN
    ]
    output.facts["boards"] = [
        {"name": name, **vars(board.capacity), "baud": board.baud} for name, board in BOARDS.items()
    ]
    console = Console(markup=False, highlight=False, width=120)
    for title, rows in output.facts.items():
        table = Table(title, *list(rows[0])[1:], box=None, pad_edge=False)
        for row in rows:
            table.add_row(*map(_text, row.values()))
        console.print(table, "")


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "  ".join(f"{key}={_text(item)}" for key, item in value.items())
    if isinstance(value, tuple):
        return ",".join(map(_text, value))
    return str(value).removesuffix(".0")
