"""Renders and writes the exported files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from spso.hdl.export.checksums import is_untouched, with_checksum
from spso.hdl.export.ports import grouped_ports
from spso.hdl.export.top import Top
from spso.hdl.export.verilog import to_verilog
from spso.spec import packets, wide
from spso.spec.binary32 import to_words
from spso.spec.graph import Rows
from spso.spec.integers import index_width
from spso.spec.limits import LARGEST_BOUND
from spso.spec.registers import Access, Command, Length, RegisterMap, Status
from spso.spec.settings import Settings
from spso.spec.solver import Best
from spso.support.errors import Error
from spso.support.files import StrPath
from spso.support.outputs import claim, writing

_NAME = re.compile(r"(?=.{1,64}\Z)[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")


class Bench(NamedTuple):
    """The run that the exported bench makes."""

    settings: Settings
    expected: Best
    patience: int  # clocks, after which it fails


class _Table(NamedTuple):
    """A field of the objective's data, at word addresses."""

    field: str
    name: str  # fit for C and Verilog
    address: int
    columns: int
    stride: int  # from one column to the next
    rows: int | None  # None if `length` holds them
    length: Length | None
    length_address: int | None


def check_name(name: str) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise Error(
            f"cannot name a core {name!r}; use up to 64 ASCII letters and digits, "
            "starting with a letter and joined by single underscores"
        )


def export(
    top: Top,
    defaults: Settings,
    bench: Bench,
    out: StrPath,
    name: str,
    preparations: Sequence[Any] = (),
) -> list[Path]:
    """Writes `top`, whose core powers up with `defaults`, and all that goes with it.

    `preparations` are the driver's setters of data from which it derives fields of the graph.
    """
    check_name(name)
    verilog = to_verilog(top, name)
    if f"module {name}(" not in verilog:  # Yosys had to escape it
        raise Error(f"{name!r} is a keyword of Verilog or SystemVerilog; choose another name")

    registers, expected = top.core.registers, bench.expected
    groups, graph = grouped_ports(top), registers.machine.search.graph
    built_in = registers.words(defaults)
    variables: dict[str, Any] = {
        "name": name,
        "NAME": name.upper(),
        "bus": top.bus_name,
        "verilog": verilog.replace(f"module {name}(", f"module \\{name}.top (", 1),
        "port_groups": groups,
        "ports": [port[:3] for group in list(groups.values())[1:] for port in group],
        "map": registers,
        "machine": registers.machine,
        "search": registers.machine.search,
        "tables": {table.field: table for table in _tables(registers)},
        "preparations": preparations,
        "defaults": registers.scalars(defaults),
        "bench": bench,
        "bench_writes": {
            address: word
            for address, word in registers.words(bench.settings).items()
            if word != built_in.get(address)
        },
        "bench_best": to_words([*expected.x, expected.value, expected.violation]).tolist(),
    }
    if graph and registers.has_stream_ports:
        variables["segments"] = packets.segments(graph)
        most = {name: length.most for name, length in registers.lengths.items()}
        variables["most_packet_words"] = packets.packet_words(graph, most)
        variables["bench_packet"] = packets.packet(graph, bench.settings.data)
        variables["bench_result"] = packets.packed(registers.machine.search, expected)
    driver = "vh" if top.bus_name == "none" else "h"
    templates = ["core.v", f"core.{driver}", "core_tb.v", "core.md", "core.core", "core.vlt"]
    environment = _environment()
    texts = {
        Path(out, name + template.removeprefix("core")): environment.get_template(
            f"{template}.jinja"
        ).render(variables)
        for template in templates
    }
    for path in texts:
        claim(path, lambda path: is_untouched(path, name))
    for path, text in texts.items():
        with writing(path) as draft:
            draft.write_text(with_checksum(text, path.suffix), "utf-8")
    return list(texts)


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("spso.hdl.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["hex"] = lambda number, digits=8: f"{number:0{digits}x}"
    environment.filters["identifier"] = _identifier
    environment.globals.update(Access=Access, Command=Command, Status=Status)
    environment.globals.update(LARGEST_BOUND=LARGEST_BOUND, packets=packets, wide=wide)
    return environment


def _identifier(name: str) -> str:
    name = re.sub(r"^#(?=\d+$)", "derived", name)
    return re.sub(r"[^A-Za-z0-9_]", lambda found: f"_{ord(found[0]):x}_", name)


def _tables(registers: RegisterMap) -> Iterator[_Table]:
    graph = registers.machine.search.graph
    names: dict[str, str] = {}
    for field in graph.fields if graph else ():
        assert graph
        name = _identifier(field.name)
        if names.setdefault(name, field.name) != field.name:
            raise Error(
                f"the data {names[name]!r} and {field.name!r} get one name in C; rename one"
            )
        base = registers["data"].address
        length = registers.lengths[field.rows.name] if isinstance(field.rows, Rows) else None
        yield _Table(
            field=field.name,
            name=name,
            address=base + graph.layout.columns[field.name, 0],
            columns=field.columns,
            stride=1 << index_width(field.capacity),
            rows=None if isinstance(field.rows, Rows) else field.rows or 1,
            length=length,
            length_address=base + length.offset if length else None,
        )
