import os
import select
import signal
import sys

import pytest

from spso.support.processes import ToolError, run


def test_arguments_stay_text_and_the_output_is_logged(tmp_path):
    assert run(["echo", "$HOME; é"], log=tmp_path / "log") == "$HOME; é\n"
    assert (tmp_path / "log").read_text("utf-8") == "$HOME; é\n"


def test_a_failure_shows_the_end_of_the_output():
    with pytest.raises(ToolError, match=r"status 3:\n85\n(.*\n)*99$") as caught:
        run([sys.executable, "-c", "print(*range(100), sep='\\n'); raise SystemExit(3)"])
    assert caught.value.output.startswith("0\n1\n")


def test_a_missing_program_is_named():
    with pytest.raises(ToolError, match="cannot run no-such-program"):
        run(["no-such-program"])


def test_ctrl_c_ends_the_programs_children_too(tmp_path):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # z3 leaves one that resumes a wait
    os.mkfifo(tmp_path / "held")
    held = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    child = "(sleep 60; echo finished >&3) &"
    script = f"exec 3>held; {child} sleep 0.2; kill -{signal.SIGINT.value} {os.getpid()}; wait"
    with pytest.raises(KeyboardInterrupt):
        run(["sh", "-c", script], cwd=tmp_path)
    assert select.select([held], [], [], 10)[0]  # the pipe ends when its last writer does
    assert os.read(held, 8) == b""
    os.close(held)
