"""Seeded random functions with a loop, branches, look-ups, complex numbers and small algebra."""

import linecache
import random

import numpy as np
import scipy.special

from tests.support.battery import Entry
from tests.support.constructs import KNOTS, TABLE

VARIABLES = 6
_CARRIED = ["a", "b", "c"]
_FORMS = [
    "{} + {}",
    "{} - {}",
    "0.7 * {} * {}",
    "abs({})",
    "min({}, {})",
    "{} if {} < {} else {}",
] * 2
_FORMS += [
    "TABLE[int(np.clip(2.1 * {}, -9.5, 9.5))]",
    "np.interp({}, KNOTS, TABLE[:7])",
    "abs(({} + 1j * {}) * (0.6 - 0.5j))",
    "np.angle(3.1 + abs({}) + 1j * {})",
    "np.median([{}, {}, {}])",
    "np.argmin([{}, 0.37, -0.11 + {}])",
    "scipy.special.erf({})",
    "np.linalg.det([[{}, 0.3], [{}, 0.5]])",
]
# The head of a loop, and what its body may read.
_LOOPS = [
    ("for n in range(9):", ["0.13 * n"]),
    ("for n, u in enumerate(x):", ["u", "x[n]"]),
    ("for n, u in enumerate(t):", ["u", "t[n]"]),
    ("for n in range(2, len(t)):", ["t[n - 1]", "t[n - 2]"]),
]


def random_source(seed):
    draw = random.Random(seed)
    head, own = draw.choice(_LOOPS)

    def expression(depth, leaves):
        if not depth:
            return draw.choice([*leaves, f"x[{draw.randrange(VARIABLES)}]"])
        form = draw.choice(_FORMS)
        parts = (expression(draw.randrange(depth), leaves) for _ in range(form.count("{}")))
        return f"({form.format(*parts)})"

    def value():
        return expression(2, [*_CARRIED, *own, "out[-1]", "out[-2]"])

    def block(depth):
        lines = []
        for _ in range(draw.randint(1, 2)):
            if depth and draw.random() < 0.6:
                test = f"{value()} > 0.217"
                test += draw.choice(["", f" and not {value()} > 1.31", f" or {value()} < -1.07"])
                lines += [f"if {test}:", *block(depth - 1)]
                lines += draw.choice(
                    [[], ["else:", *block(0)], [f"elif {value()} < 0.43:", *block(0)]]
                )
            else:
                # Saturation keeps the loop from amplifying rounding errors without end.
                lines.append(f"{draw.choice(_CARRIED)} = np.clip(0.47 * {value()}, -1.9, 1.9)")
        return [f"    {line}" for line in lines]

    body = ["a, b, c, total = 0.1, x[0], x[1] * x[2], 0", "out = [0.3, x[3]]", head, *block(2)]
    body += [f"    out.append(0.31 * {value()})", f"    total += {value()}"]
    body += [f"if {expression(1, _CARRIED)} > 0.9:", "    return total"]
    body += ["return total + a - b + np.sum(np.array(out) ** 2)"]
    return "\n    ".join(["def fun(x, t):", *body]) + "\n"


def random_program(seed):
    source, file = random_source(seed), f"<program {seed}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    names = {"np": np, "scipy": scipy, "TABLE": TABLE, "KNOTS": KNOTS}
    exec(compile(source, file, "exec"), names)
    return Entry(names["fun"], VARIABLES, {"t": np.linspace(0.25, 2, 7)}, (5, 16))
