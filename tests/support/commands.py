"""The command line, run in this process."""

import json

from click.testing import CliRunner

from spso.boards import build as tools
from spso.cli import commands

FIT = """
import numpy as np
import spso

def misfit(x, t, y):
    return np.sum((x[0] * t + x[1] - y) ** 2)

t = np.arange(4.0)
problem = spso.Problem(misfit, [(-4, 4)] * 2, data={"t": t, "y": 2 * t - 1})
"""


def invoke(*words, status=0):
    result = CliRunner().invoke(commands, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def facts(*words, status=0):
    """The object that --json prints, which must be strict JSON and all of standard output."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(invoke(*words, "--json", status=status).stdout, parse_constant=refuse)


def routed_at_once(machine, defaults, board, clock_mhz, out, verify):
    """Stands in for the minutes of synthesis and routing."""
    bitstream = out / "spso.bit"
    bitstream.write_text(repr((machine, defaults)))
    return tools.Build(bitstream, clock_mhz or 96.0, 97.5, luts=9000, ffs=8000, dsps=7, brams=6)
