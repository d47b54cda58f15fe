"""An exported driver works out what the host does, and writes the same words."""

import numpy as np
import pytest
import scipy.special

import spso
from spso.program import c_code
from spso.program.composites import ELEMENTWISE
from spso.spec.registers import RegisterMap
from spso.support.processes import run

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
MAIN = """
#include <stdio.h>
#define FIT_READ(core, offset) ((void)(core), 0u)
#define FIT_WRITE(core, offset, word) printf("%%u %%u\\n", (unsigned)((core) + (offset)) / 4, word)
#include "fit.h"
int main(void) { return !(%s); }
"""


def array(kind, values):
    return f"(const {kind}[]){{{', '.join(map(repr, np.ravel(values).astype(float).tolist()))}}}"


def assert_writes_the_hosts_words(tmp_path, problem, data, calls):
    design = spso.Design(problem, particles=2, evaluator="compact", iterations=1)
    design.export(tmp_path, name="fit")
    (tmp_path / "main.c").write_text(MAIN % calls)
    run(["cc", *STRICT, "main.c", "-lm"], cwd=tmp_path)
    written = dict(map(int, line.split()) for line in run([tmp_path / "a.out"]).splitlines())
    registers = RegisterMap(design.machine)
    span = range(registers["data"].address, registers["data"].address + registers["data"].words)
    due = registers.words(design.settings(data=data))
    assert written == {address: word for address, word in due.items() if address in span}


def test_time_stamps_take_doubles_alone(tmp_path):
    def fit(x, t, y):
        return np.sum((x[0] * (t - t.mean())[1:] * np.diff(t) - y[1:]) ** 2) / len(t) ** 2

    problem = spso.Problem(fit, [(0, 1)], data={"t": 1.7e9 + np.arange(9.0), "y": np.ones(9)})
    t, y = 1.8e9 + np.arange(14) ** 1.5, np.arange(14.0)
    calls = f"fit_set_data_t_double(0, {array('double', t)}, 14)"
    calls += f" && fit_set_data_y(0, {array('float', y)}, 14)"
    assert_writes_the_hosts_words(tmp_path, problem, {"t": t, "y": y}, calls)
    assert "fit_set_data_t(" not in (tmp_path / "fit.h").read_text()


def test_data_that_meet_are_set_together(tmp_path):
    def fit(x, grid, u, lags):
        level, total = 0.0, x[0] * lags[1] + grid[int(x[0]), int(3 * x[0])]
        for n in range(len(u)):
            level += (u[n] - level) / lags[0]
            total += (x[0] * np.gradient(u)[n] - level * u[-1] * grid[1, 1]) ** 2
        return total + np.interp(np.cumsum(u)[3] * lags[1], [0, 1, 5, 99], [1, 3, 2, 0])

    random = np.random.default_rng(0)
    old, new = (
        {"grid": random.integers(1, 9, (5, 4)), "u": random.integers(1, 9, n), "lags": [n, 0.5]}
        for n in (8, 11)
    )
    given = ", ".join(array("float", values) for values in new.values())
    calls = f"fit_set_data_grid_and_u_and_lags(0, {given}, 11)"
    assert_writes_the_hosts_words(tmp_path, spso.Problem(fit, [(0, 1)], data=old), new, calls)


def test_every_function_has_its_c(tmp_path):
    functions = [getattr(np, name, None) or getattr(scipy.special, name) for name in ELEMENTWISE]
    assert ELEMENTWISE.keys() <= c_code._FORMULAS.keys()

    def fit(x, a):
        operands = a / 3, (a - 1)[::-1], a
        found = (f(*operands[: getattr(f, "nin", 3)]) for f in functions)
        return np.sum(
            x[0] * np.concatenate([np.nan_to_num(each * 1.0, 0, 7, 8, 9) for each in found])
        )

    a = np.array([-7.5, -1, 0, 0.25, 1, 3, 4.5])
    problem = spso.Problem(fit, [(0, 1)], data={"a": a})
    calls = f"fit_set_data_a(0, {array('float', a)})"
    assert_writes_the_hosts_words(tmp_path, problem, {}, calls)


def test_what_no_driver_can_do_is_refused_at_its_line(tmp_path):
    def design(elapsed, **options):
        data = {"t": np.arange(5.0)}
        return spso.Design(
            spso.Problem(lambda x, t: x @ elapsed(t), [(0, 1)] * 5, data=data, **options)
        )

    with pytest.raises(spso.Error, match=r"export.py:\d+: a C driver cannot call numpy.median"):
        design(lambda t: t - np.median(t)).export(tmp_path)
    for action in lambda d: d.export(tmp_path, bus="none"), lambda d: d.core():
        with pytest.raises(spso.Error, match=r"export.py:\d+: .* precompute=False"):
            action(design(lambda t: t - t[0]))
    assert not list(tmp_path.iterdir())
    assert design(lambda t: t - t[0], precompute=False).export(tmp_path, bus="none")
