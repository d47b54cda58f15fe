"""Records a library's function of run-time data, for the host to call again before each run."""

import json
from typing import Any

import numpy as np

from spso.program import library
from spso.program.library import Layout
from spso.program.steps import Step
from spso.tracing import cells as cell_math
from spso.tracing import vectors
from spso.tracing.array import Special, Traced, array, is_in_trip, sources_of, wrapped
from spso.tracing.tape import current_tape


def on_host(function: Any, args: Any, options: dict[str, Any]) -> Any:
    """The traced result, or None if the host cannot make this call."""
    tape, arguments = current_tape(), (args, tuple(options.values()))
    sources, name = sources_of(arguments), library.name_of(function)
    if name is None or sources.point or is_in_trip(arguments) or not tape.setting.precompute:
        return None
    lanes: list[int] = []

    def described(value: Any) -> Any:
        match value:
            case Traced() | np.ndarray() | np.generic() | complex():
                given = array(value)
                layout = Layout.of(given.cells.shape, given.kind)
                lanes.extend(vectors.whole(tape, lane) for lane in layout.lanes(given.cells))
                return {"array": layout}
            case tuple():
                return {"tuple": list(map(described, value))}
            case slice():
                return {"slice": described([value.start, value.stop, value.step])}
            case list():
                return list(map(described, value))
            case None | bool() | int() | float() | str():
                return value
        raise TypeError

    try:
        description = [name, described(list(args)), {k: described(v) for k, v in options.items()}]
    except TypeError, ValueError:
        return None
    result = library.call(json.dumps(description), *map(tape.value, lanes))
    arrays = [np.asarray(each) for each in (result if isinstance(result, tuple) else [result])]
    if result is None or any(each.dtype.kind not in "biufc" or not each.size for each in arrays):
        return None
    layouts = [Layout.of(each.shape, each.dtype.kind) for each in arrays]
    step = Step("call", tuple(lanes), None, json.dumps([*description, layouts]))
    place = tape.add(step, follows=sources.rows)
    lengths = [len(lane) for each, a in zip(layouts, arrays, strict=True) for lane in each.lanes(a)]
    steps = (Step("result", (place,), n if n > 1 else None, i) for i, n in enumerate(lengths))
    cells = (cell_math.of_step(tape, tape.add(each)) for each in steps)
    values = [wrapped(each.array(cells), each.kind) for each in layouts]
    if not isinstance(result, tuple):
        return values[0]
    return tuple.__new__(type(result), values)  # a named tuple keeps its names


Special.on_host = on_host
