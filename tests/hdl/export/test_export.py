import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import spso
from spso.boards.families import ICE40
from spso.golden.search import Model
from spso.sim.tools import environment
from spso.sim.verilator import library
from spso.spec.packets import packed, packet
from spso.spec.registers import Command, RegisterMap
from spso.support.processes import ToolError, run
from tests.support import cores
from tests.support.cases import example

HERE = Path(__file__).parent
SOC = HERE.parents[2] / "examples" / "predictive_control"
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
CORES = {"fit": "axi-lite", "probe": "wishbone", "plain": "none"}


def two_parts():
    return cores.line_fit().replace(swarms=2, parts=2, tol=0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("déjà vu")
    for name, bus in CORES.items():
        design = two_parts() if name == "fit" else cores.outside()
        assert len(design.export(folder, bus=bus, name=name)) == 6
    return folder


def icarus(folder, *arguments):
    env = environment("icarus")
    run(["iverilog", "-o", "bench", *arguments], cwd=folder, env=env)
    return run(["vvp", "bench"], cwd=folder, env=env)


def lint(folder, name):
    command = ["verilator", "--lint-only", "-Wall", f"{name}.vlt", f"{name}.v"]
    return run(command, cwd=folder, env=environment("verilator"))


@pytest.mark.parametrize("name", CORES)
def test_bench_passes_in_plain_icarus(folder, name):
    assert "PASS" in icarus(folder, f"{name}_tb.v", f"{name}.v")


def test_different_cores_run_in_one_systemverilog_design(folder, tmp_path):
    for name in CORES:  # the first to pass must not end the others
        bench = (folder / f"{name}_tb.v").read_text()
        (tmp_path / f"{name}_tb.v").write_text(bench.replace("$finish;", "all.passed++;"))
    (tmp_path / "all.v").write_text(
        "module all; integer passed = 0; fit_tb a(); probe_tb b(); plain_tb c();"
        "initial begin wait (passed == 3); $finish; end endmodule"
    )
    sources = [*(folder / f"{name}.v" for name in CORES), *sorted(tmp_path.glob("*.v"))]
    assert icarus(tmp_path, "-g2012", *sources).count("PASS") == 3


@pytest.mark.parametrize(
    ("sound", "fault", "complaint"),
    [
        ("lower[0] = 32'd3229614080", "lower[0] = 32'd3229614081", "FAIL: best"),
        (".interrupt(irq)", ".interrupt()", "FAIL: no result"),
    ],
)
def test_bench_fails_on_a_corrupted_core(folder, tmp_path, sound, fault, complaint):
    text = (folder / "probe.v").read_text()
    assert sound in text
    (tmp_path / "probe.v").write_text(text.replace(sound, fault))
    with pytest.raises(ToolError, match=complaint):
        icarus(tmp_path, folder / "probe_tb.v", "probe.v")


@pytest.mark.parametrize("name", CORES)
def test_verilator_lints_it_with_only_its_waivers(folder, name):
    assert "%Warning" not in lint(folder, name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "bus", "options"),
    [
        ("solar_cell", "wishbone", {"particles": 8}),
        ("arm", "axi-lite", {"method": "sp4", "particles": 5, "parts": 3}),
        ("spring", "none", {"method": "salp", "particles": 4, "swarms": 3, "evaluator": "compact"}),
        ("spring", "axi-lite", {"method": "sp2", "particles": 1, "board": "icebreaker"}),
    ],
)
def test_real_designs_pass_their_bench_and_lint(tmp_path, problem, bus, options):
    spso.Design(example(problem)["problem"], **options).export(tmp_path, bus=bus)
    assert "PASS" in icarus(tmp_path, "spso_tb.v", "spso.v")
    assert "%Warning" not in lint(tmp_path, "spso")


def test_verilog_is_self_contained(folder):
    for name in CORES:
        text = (folder / f"{name}.v").read_text()
        modules = re.findall(r"^module \\?([^\s(]+)", text, re.MULTILINE)
        assert {module.partition(".")[0] for module in modules} == {name}
        assert set(re.findall(r"@\((\w+ \w+)\)", text)) == {"posedge clk"}
        assert not re.search(r"\.py\b|/\w+/\w+/", text)


def test_address_constants_compile(folder, tmp_path):
    source = tmp_path / "user.v"
    source.write_text('module user;\n`include "plain.vh"\ninitial $display(PLAIN_UPPER); endmodule')
    assert int(icarus(folder, source)) == RegisterMap(cores.outside().machine)["upper"].address


def test_c_driver_solves_against_the_verilated_core(folder, tmp_path):
    soc = library((folder / "fit.v").read_text(), "fit", (SOC / "soc.cpp").read_text())
    program = tmp_path / "driver"
    includes = ["-I", folder, "-I", SOC]
    run(["cc", "-std=c99", *STRICT, *includes, HERE / "driver.c", soc._name, "-o", program])

    data = {"t": [0, 1, 2, 3], "y": [1, 2.5, 4.5, 7], "offset": 0.5}
    changes = {"data": data, "bounds": [(0, 3), (-2, 2)], "target": 0.5}
    changes["x0"] = [[1, 1], [2, -1], [0.5, 0], [3, 2], [0, 0.25], [1, -2]]
    with two_parts().connect("golden") as core:
        results = (
            core.run(seed=3, iterations=20),
            core.run(seed=7, iterations=200, **changes),
            core.run(seed=7, iterations=3, warm=True, shift=1, **changes),
            core.run(seed=7, iterations=400, tol=0.01, **changes | {"target": -1}),
        )
    due = [[*r.x, r.fun, r.nit, r.nfev, "target" in r.message] for r in results]
    found = [line.split() for line in run([program]).splitlines()]
    np.testing.assert_array_equal(np.float32(found), np.float32(due))
    assert 1 < results[1].nit < 200


def test_two_headers_compile_together_as_c_and_as_cpp(folder):
    (folder / "both.c").write_text('#include "fit.h"\n#include "probe.h"\n')
    run(["cc", "-std=c99", *STRICT, "-c", "both.c"], cwd=folder)
    run(["cc", "-x", "c++", *STRICT, "-c", "both.c"], cwd=folder)


def test_the_driver_takes_only_whole_bounds_for_a_whole_number(tmp_path):
    problem = spso.Problem(None, [(0, 4)] * 2, integrality=[False, True])
    spso.Design(problem, method="pso", particles=2, clock=25).export(tmp_path, name="mixed")
    (tmp_path / "user.c").write_text(
        """#include "mixed.h"
        static uint32_t core[256];
        int main(void) {
            const float lower[] = {0.5f, -1e20f}, whole[] = {2.5f, 3}, broken[] = {2.5f, 3.5f};
            uintptr_t at = (uintptr_t)core;
            return !mixed_set_bounds(at, lower, whole) || mixed_set_bounds(at, lower, broken);
        }
        """
    )
    run(["cc", "-std=c99", *STRICT, "user.c", "-o", "user"], cwd=tmp_path)
    run([tmp_path / "user"])


def test_the_driver_takes_wide_bounds_only_for_a_core_that_has_their_logic(tmp_path):
    for name, upper in ("narrow", 4), ("wide", 1e6):
        problem = spso.Problem(None, [(0, upper)])
        spso.Design(problem, particles=3, clock=25).export(tmp_path, name=name)
    (tmp_path / "user.c").write_text(
        """#include "narrow.h"
        #include "wide.h"
        static uint32_t core[256];
        int main(void) {
            const float small = 511, large = 512, far = 131072;
            uintptr_t at = (uintptr_t)core;
            return narrow_set_bounds(at, &small, &far) || !narrow_set_bounds(at, &large, &far)
                || !wide_set_bounds(at, &small, &far);
        }
        """
    )
    run(["cc", "-std=c99", *STRICT, "user.c", "-o", "user"], cwd=tmp_path)
    run([tmp_path / "user"])


def test_odd_data_names_stay_identifiers(tmp_path):
    names = ["θ", "a */ b", "T", "t"]
    ones = dict.fromkeys(names, 1.0)
    problem = spso.Problem(
        lambda x, **data: x[0] * sum(data.values()), [(0, 1)], data=ones, precompute=False
    )
    spso.Design(problem, method="pso", particles=2, clock=25).export(tmp_path, name="odd")
    run(["cc", "-std=c99", *STRICT, "-x", "c", "-c", "odd.h"], cwd=tmp_path)
    assert len(set(re.findall(r"odd_set_data_\w+", (tmp_path / "odd.h").read_text()))) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "my-core"}, "cannot name"),
        ({"name": "../up"}, "cannot name"),
        ({"name": "a\n"}, "cannot name"),
        ({"name": "module"}, "keyword"),
        ({"bus": "apb"}, "choose from axi-lite"),
    ],
)
def test_bad_options_are_refused_and_leave_no_file(tmp_path, options, message):
    with pytest.raises(spso.Error, match=message):
        cores.outside().export(tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_rams_have_only_the_attributes_that_vendors_document(folder):
    verilog = (folder / "fit.v").read_text()
    found = set(re.findall(r'\(\* (ram_?style) += "(.*)" \*\)', verilog))
    vivado = {("ram_style", style) for style in ("block", "distributed", "registers")}
    assert ("ramstyle", "no_rw_check") in found
    assert found <= vivado | {("ramstyle", "no_rw_check"), ("ramstyle", "logic")}
    assert verilog.count("(* no_rw_check") == verilog.count("(* ramstyle")


def test_the_export_has_the_ice40_commands_that_a_build_uses(folder):
    commands = "\n".join(ICE40.synthesis.replace("-top top", "-top TOP").split("; "))
    assert commands in (folder / "fit.md").read_text()
    assert "On an iCE40" in (folder / "fit.v").read_text()[:400]


@pytest.fixture(scope="module")
def streaming(tmp_path_factory):
    """The host works out part of its data."""
    problem = spso.Problem(
        lambda x, t, y: np.sum((x[0] * np.sqrt(t) + x[1] - y) ** 2),
        [(-4, 4)] * 2,
        data={"t": [1.0, 2, 3], "y": [2.0, 4, 7]},
        constraints=lambda x, t, y: x[0] - 3,
    )
    design = spso.Design(problem, method="sp3", particles=3, instances=2, clock=25)
    folder = tmp_path_factory.mktemp("streaming")
    design.export(folder, name="fit")
    return design, folder


def test_stream_ports_pass_their_bench(streaming):
    assert "PASS" in icarus(streaming[1], "fit_tb.v", "fit.v")


def test_ports_are_marked_for_vivado_and_no_wire_is_empty(streaming):
    text = (streaming[1] / "fit.v").read_text()
    header = text[: text.index(");\n", text.index("module fit("))]
    marked = dict(re.findall(r'INFO = "([^"]+)" \*\)\n(?:.*PARAMETER.*\n)?.* (\w+),?\n', header))
    assert len(marked) == len(re.findall(r"(in|out)put wire", header))
    assert marked["xilinx.com:interface:aximm:1.0 s_axi AWADDR"] == "s_axi_awaddr"
    assert marked["xilinx.com:interface:axis:1.0 m_axis_result TLAST"] == "m_axis_result_tlast"
    assert "ASSOCIATED_BUSIF s_axi:s_axis_data:m_axis_result, ASSOCIATED_RESET rst" in header
    assert "[-1:0]" not in text


def test_c_packs_and_unpacks_as_the_ports_do(streaming, tmp_path):
    design, folder = streaming
    data = {"t": [1, 2, 3, 5], "y": [1, 2.5, 4.5, 7]}
    settings = design.settings(data=data, iterations=9, target=1e3)
    best = Model(design.search).solve(settings)
    words = ",".join(f"{word}u" for word in packed(design.search, best))
    flags = [*STRICT, f"-DRESULT={words}", "-I", folder, "-o", tmp_path / "packer"]
    run(["cc", "-std=c99", *flags, HERE / "packer.c", "-lm"])
    sent, result = run([tmp_path / "packer"]).splitlines()
    assert list(map(int, sent.split())) == packet(design.search.graph, settings.data)
    due = [*best.x, best.value, best.iterations, best.evaluations, best.reached]
    np.testing.assert_array_equal(np.float32(result.split()), np.float32(due))


@pytest.fixture(scope="module")
def streamer(streaming):
    folder = streaming[1]
    harness = (HERE / "dma.cpp").read_text() + (SOC / "soc.cpp").read_text() + "#undef Vtop\n"
    soc = library((folder / "fit.v").read_text(), "fit", harness)
    flags = [*STRICT, "-I", folder, "-I", SOC, "-o", folder / "streamer"]
    run(["cc", "-std=c99", *flags, HERE / "streamer.c", soc._name, "-lm"])
    return folder / "streamer"


@pytest.mark.slow
def test_c_pauses_stops_and_restarts_a_running_stream(streaming, streamer):
    design, lengths = streaming[0], defaultdict(set)
    data = {"t": [1, 2, 3, 5], "y": [1, 2.5, 4.5, 7]}
    for line in dict.fromkeys(run([streamer]).splitlines()):
        seed, iterations, *found = line.split()
        lengths[int(seed)].add(int(iterations))
        due = [np.nan] * 3
        if int(iterations):
            result = design.run(data=data, seed=int(seed), iterations=int(iterations), check=False)
            due = [*result.x, result.fun]
        np.testing.assert_array_equal(np.float32(found), np.float32(due))
    assert lengths.pop(3) >= {0, 1, 2}
    assert lengths == {1: {5}, 2: {3, 7}, 4: {2}}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "word"), [("data", 0), ("command", Command.START), ("seed", 0)])
def test_a_running_stream_refuses_data_settings_and_starts(streaming, streamer, name, word):
    offset = 4 * RegisterMap(streaming[0].machine)[name].address
    with pytest.raises(ToolError, match=f"bus fault at {offset:#x}"):
        run([streamer, str(offset), str(int(word))])


def test_stream_ports_with_no_driver_refuse_derived_data(streaming, tmp_path):
    with pytest.raises(spso.Error, match="no driver"):
        streaming[0].export(tmp_path, bus="none")


@pytest.mark.slow
@pytest.mark.parametrize("bus", ["none", "wishbone"])
def test_stream_ports_for_one_instance_pass_their_bench_and_lint(tmp_path, bus):
    cores.line_fit().export(tmp_path, bus=bus, streams=True)
    assert "PASS" in icarus(tmp_path, "spso_tb.v", "spso.v")
    assert "%Warning" not in lint(tmp_path, "spso")
