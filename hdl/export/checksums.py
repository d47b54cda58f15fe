"""Tells an untouched exported file from an edited one, on any computer.

Exports are committed and cloned, so each file ends in a comment with a checksum of the rest.
"""

import hashlib
from pathlib import Path

from spso.support.outputs import was_written_here

_COMMENTS = {".h": "/* {} */", ".md": "<!-- {} -->", ".core": "# {}"}
_LABEL = "spso export replaces this file only while it is unchanged. Checksum"

# The first release wrote no checksum. Each of its files has one of these near the top.
_FIRST_MARKS = "enerated by spso", "spso's golden model", "`set_address` for", "The waivers of"


def with_checksum(text: str, suffix: str) -> str:
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return f"{text}\n{_COMMENTS.get(suffix, '// {}').format(f'{_LABEL} {digest}')}\n"


def is_untouched(path: Path, name: str) -> bool:
    """Whether `path` is as an export of the core `name` left it, but for its line ends."""
    text = path.read_text("utf-8", errors="replace")
    if _LABEL in text:
        return text == with_checksum(text.removesuffix("\n").rpartition("\n")[0], path.suffix)
    is_marked = any(mark in text[:300] for mark in _FIRST_MARKS)
    return is_marked and not was_written_here(path) and _is_as_old_as_its_export(path, name)


def _is_as_old_as_its_export(path: Path, name: str) -> bool:
    """That release wrote the Verilog first and the waivers last. A copy writes all at once."""
    first, last = (path.with_name(name + suffix) for suffix in (".v", ".vlt"))
    if not (first.exists() and last.exists()):
        return False
    began, ended, written = (each.stat().st_mtime for each in (first, last, path))
    return abs(ended - began) < 2 and written < ended + 0.05
