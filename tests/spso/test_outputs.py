"""No command overwrites a file that it did not write, and each can be run again."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import spso
from spso.boards import build as tools
from spso.sim.waves import is_our_waves, write_layout
from spso.support.outputs import writing
from tests.support.commands import facts, invoke, routed_at_once

STORED = Path(__file__).parents[1] / "stored"
TINY = "sphere --dim 1 --method pso --particles 2 --iterations 2"
STUDY = f"study {TINY} --trials 2 --jobs 1 --out ."
EXPORT = f"export {TINY} --clock 12 --out ."
BUILD = f"build {TINY} --out ."
COMMANDS = {
    f"run {TINY} --trace t.npz": ["t.npz"],
    f"run {TINY} --plot p.svg": ["p.svg"],
    STUDY: ["results.npz", "trials.csv", "convergence.png"],
    BUILD: ["spso.json", "spso.bit"],
}


@pytest.fixture(autouse=True)
def forget(tmp_path, monkeypatch):
    """Works in an empty folder. Calling it loses all records, as on another computer."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr("spso.support.outputs.user_state_path", lambda _: tmp_path / "state")
    monkeypatch.setattr(tools, "build", routed_at_once)
    return lambda: shutil.rmtree(tmp_path / "state")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(command, name):
    before = contents()
    assert name in invoke(*command.split(), "--seed", 7, status=2).stderr
    assert contents() == before


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_replaces_only_its_own_untouched_output(command):
    for name in COMMANDS[command]:
        Path(name).write_text("mine")
        assert_refused(command, name)
        Path(name).unlink()
    invoke(*command.split())
    first = contents()
    for name in map(Path, COMMANDS[command]):
        name.write_bytes(first[name].replace(b"1", b"2", 1))
        assert_refused(command, str(name))
        name.write_bytes(first[name])
    invoke(*command.split(), "--seed", 1)
    assert all(contents()[name] != first[name] for name in map(Path, COMMANDS[command]))


@pytest.mark.parametrize(
    ("command", "stored"), [(STUDY, "study-1"), (BUILD, "build-1")], ids=["study", "build"]
)
def test_a_folder_of_an_earlier_release_is_ours_until_it_is_edited(command, stored, forget):
    shutil.copytree(STORED / stored, ".", dirs_exist_ok=True)
    edited = Path(COMMANDS[command][1])
    original = edited.read_bytes()
    edited.write_bytes(original + b"a note\n")
    assert_refused(command, str(edited))
    edited.write_bytes(original)
    invoke(*command.split())
    assert edited.read_bytes() != original
    forget()
    invoke(*command.split(), "--seed", 1)


def test_so_is_a_trace_but_no_other_archive():
    command = f"run {TINY} --trace t.npz"
    np.savez("t.npz", x=[1])
    assert_refused(command, "t.npz")
    shutil.copy(STORED / "trace-1.npz", "t.npz")
    invoke(*command.split())
    np.savez("t.npz", **dict(np.load("t.npz")) | {"f": np.zeros((2, 1, 2), np.float32)})
    assert_refused(command, "t.npz")


def test_a_picture_that_is_not_on_record_is_ours_if_it_is_drawn_again(forget):
    words = f"run {TINY} --plot p.png".split()
    invoke(*words)
    forget()
    picture = Path("p.png").read_bytes()
    assert facts(*words, "--seed", 1, status=2)["nit"] == 2  # the result is not lost
    assert Path("p.png").read_bytes() == picture
    invoke(*words)


def test_an_export_knows_its_files_on_any_computer(forget):
    files = list(map(Path, facts(*EXPORT.split())["files"]))
    forget()
    for file in files:  # as Git checks them out on Windows
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    invoke(*EXPORT.split(), "--seed", 1)
    forget()
    header = Path("spso.h")
    for edit in (header.read_text().replace("define", "undef", 1), "int mine;"):
        header.write_text(edit)
        assert_refused(EXPORT, "spso.h")


def test_an_export_without_checksums_is_ours_but_for_files_saved_later(forget):
    for file in map(Path, facts(*EXPORT.split())["files"]):
        file.write_text(file.read_text().rstrip().rpartition("\n")[0])
        os.utime(file, (1e9, 1e9))
    forget()
    os.utime("spso_tb.v", (1e9, 1e9 + 5))
    assert_refused(EXPORT, "spso_tb.v")
    os.utime("spso_tb.v", (1e9, 1e9))
    invoke(*EXPORT.split(), "--seed", 1)


def test_waves_keep_a_layout_and_a_dump_of_the_users():
    search, layout = spso.load("paper").search, Path("w.gtkw")
    write_layout(Path("w.vcd"), "one", search)
    write_layout(Path("w.vcd"), "two", search)
    assert "two.f_g" in layout.read_text()
    layout.write_text(edited := layout.read_text() + "top.my_signal\n")
    write_layout(Path("w.vcd"), "three", search)
    assert layout.read_text() == edited
    Path("w.vcd").write_text("$var wire 1 ! clk $end\n")
    assert_refused(f"sim {TINY} --waves w.vcd", "w.vcd")
    Path("w.vcd").write_text("$var wire 32 ! x_1_1 [31:0] $end\n$var wire 32 # f_g [31:0] $end\n")
    assert is_our_waves(Path("w.vcd"))


def test_a_result_is_printed_if_its_trace_cannot_be_saved(monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", full_disk)
    found = facts("run", *TINY.split(), "--trace", "t.npz", status=2)
    assert (found["nit"], found["error"]) == (2, "cannot write t.npz: No space left on device")
    assert not contents()


def test_a_link_stays_a_link_and_an_empty_file_is_free():
    Path("real").touch()
    Path("link").symlink_to("real")
    with writing("link") as draft:
        draft.write_text("new")
    assert (Path("link").is_symlink(), Path("real").read_text()) == (True, "new")


def test_outputs_are_written_where_no_record_can_be_kept(tmp_path):
    (tmp_path / "state").write_text("not a folder")
    for text in "first", "second":
        with writing("out") as draft:
            draft.write_text(text)
    assert Path("out").read_text() == "second"


def test_a_folder_that_fails_to_rebuild_itself_keeps_its_design(monkeypatch):
    def failing(*_):
        raise spso.CheckError("timing is not met")

    shutil.copytree(STORED / "build-1", "build")
    before = contents()
    monkeypatch.setattr(tools, "build", failing)
    with pytest.raises(spso.CheckError):
        spso.load("build", seed=1).build("build")
    assert contents() == before


def test_any_damage_to_an_archive_gets_a_message():
    whole, random = (STORED / "trace-1.npz").read_bytes(), np.random.default_rng(0)
    problem = spso.Problem(lambda x, g: x[0] * np.sum(g), [(0, 1)], data={"g": np.ones((2, 1, 2))})
    refused = 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[random.integers(len(whole))] = random.integers(256)
        Path("results.npz").write_bytes(damaged)
        for read in (
            lambda: spso.Trace.load("results.npz"),
            lambda: spso.Study.load("."),
            lambda: spso.read_data("results.npz", problem),
        ):
            try:
                read()
            except spso.Error:
                refused += 1
    assert refused > 450
