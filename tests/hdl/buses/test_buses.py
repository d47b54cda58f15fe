import pickle

import pytest
from cocotb_tools.check_results import get_results

from spso.hdl.export.top import Top
from spso.hdl.export.verilog import to_verilog
from spso.sim.cosimulation import cosimulate
from tests.support import cores

COMMON = [
    "solves_undisturbed_by_writes_and_reads",
    "reset_in_mid_run_leaves_a_clean_core",
    "refusals_change_nothing",
]
AXI = ["axi_reads_and_writes_at_once", "axi_write_of_no_bytes_does_nothing"]
OTHER = {"seed": 7, "iterations": 5, "bounds": [(0, 3), (-2, 2)], "x0": [[1, 1], [2, -1], [0, 2]]}
OTHER_DATA = {"t": [0, 1, 2, 3], "y": [1, 2.5, 4.5, 7], "offset": 0.5}


@pytest.mark.parametrize(
    ("bus", "design", "cases"),
    [
        ("axi-lite", cores.line_fit, [*COMMON, *AXI]),
        ("wishbone", cores.line_fit, [*COMMON, "wishbone_abandoned_access_ends_no_other"]),
        ("none", cores.outside, ["plain_ports_and_streams_under_stalls"]),
        pytest.param(
            "none", cores.line_fit, ["plain_data_waits_for_a_start"], marks=pytest.mark.slow
        ),
    ],
    ids=["axi-lite", "wishbone", "plain", "plain data"],
)
def test_exported_core_under_another_project_s_master(bus, design, cases, tmp_path):
    design = design().replace(iterations=3)
    other = design.settings(**OTHER, data=OTHER_DATA if design.problem.graph else None)
    case = tmp_path / "case.pickle"
    case.write_bytes(pickle.dumps((design.machine, design.settings(), other)))
    variables = {
        "CASE": str(case),
        "COCOTB_TEST_FILTER": "|".join(cases),
        "COCOTB_RANDOM_SEED": "1",
        "COCOTB_LOG_LEVEL": "WARNING",
    }
    verilog = to_verilog(Top(design.core(), bus), "dut")
    cosimulate(verilog, "dut", "tests.hdl.buses.bench", "icarus", tmp_path, variables)
    assert get_results(tmp_path / "results.xml") == (len(cases), 0)
