"""Finds a simulator, or installs it when it is first needed."""

import asyncio
import os
import platform
import re
import shutil
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from spso.support.errors import Error
from spso.support.files import cache_folder, cached
from spso.support.processes import ToolError, run
from spso.support.progress import task

CHANNEL = "conda-forge"


class Tool(NamedTuple):
    program: str
    oldest: str  # version that cocotb works with
    helpers: tuple[str, ...]  # other programs that it needs
    package: str
    size: str  # once installed
    x86_only: bool = False  # whether the channel has no build of it for Arm


TOOLS = {
    "icarus": Tool("iverilog", "11.0", ("vvp",), "iverilog >=12,<14", "50 MB", x86_only=True),
    "verilator": Tool("verilator", "5.036", ("make", "c++"), "verilator >=5.46,<6", "1.3 GB"),
}


def default_simulator() -> str:
    """Icarus starts sooner, where it can be had."""
    icarus, path = TOOLS["icarus"], os.environ.get("PATH", os.defpath)
    return "icarus" if _can_install(icarus) or _usable(icarus, path) else "verilator"


def environment(simulator: str) -> dict[str, str]:
    """This process's environment, with `simulator` and all that it needs on PATH."""
    if simulator not in TOOLS:
        raise Error(f"unknown simulator {simulator!r}; choose {' or '.join(TOOLS)}")
    if platform.system() == "Windows":
        raise Error(
            "the simulators do not run on Windows; use spso in WSL for them. The golden model, "
            "export, build and a real board need none"
        )
    tool = TOOLS[simulator]
    path = os.environ.get("PATH", os.defpath)
    if _usable(tool, path):
        return dict(os.environ)
    if not _can_install(tool):
        raise Error(
            f"{CHANNEL} has no {tool.program} for {platform.machine()}; choose the simulator "
            f"verilator, or put {tool.program} {tool.oldest} or later on PATH"
        )
    prefix = cached("tools", tool.package, partial(_install, tool))
    own = {name: value for name, value in os.environ.items() if name != "VERILATOR_ROOT"}
    return own | {"PATH": f"{prefix / 'bin'}{os.pathsep}{path}"}


def _can_install(tool: Tool) -> bool:
    return not tool.x86_only or platform.machine().lower() in ("x86_64", "amd64")


@cache
def _usable(tool: Tool, path: str) -> bool:
    if not all(shutil.which(name, path=path) for name in (tool.program, *tool.helpers)):
        return False
    try:
        banner = run([tool.program, "-V"], env=os.environ | {"PATH": path})
    except ToolError:
        return False
    return _version(banner) >= _version(tool.oldest)


def _version(text: str) -> list[int]:
    found = re.search(r"(\d+)\.(\d+)", text)
    return [int(number) for number in found.groups()] if found else []


def _install(tool: Tool, prefix: Path) -> None:
    import rattler

    downloads = cache_folder("downloads")

    async def install() -> None:
        records = await rattler.solve(
            [CHANNEL],
            [tool.package],
            gateway=rattler.Gateway(downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, downloads / "packages", show_progress=False)

    with task(f"Installing {tool.program} from {CHANNEL} ({tool.size}, only this once)"):
        try:
            asyncio.run(install())
        except Exception as error:  # rattler's errors have no common base
            cause = str(error).partition("\n")[0]
            raise Error(
                f"cannot install {tool.program} from {CHANNEL} ({cause}); check the network, "
                f"or put {tool.program} {tool.oldest} or later on PATH"
            ) from error
