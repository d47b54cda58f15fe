"""The machine code: a loop for each operation and type, and one that calls them in turn.

It is written for LLVM, which Numba brings. Numba itself takes longer to load than most runs last.
"""

import ctypes
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from spso.support.errors import Error
from spso.support.files import cache_folder, cached

LANES = 16  # A loop takes so many elements at once, so it may run this far past an array's end.
OPERANDS = 4  # of a line, with its result

_CACHE = "kernels"

# By name and kinds of operand. The operands `a`, `b` and `c` have the type `T`; `r` is the result.
_SELECT = "\n%r = select $B %s, $T %a, $T %b"
_UNLESS_NAN = "\n%n = fcmp uno $T %{0}, %{0}\n%s = or $B %t, %n" + _SELECT
_ORDERS = {"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"}
_BODIES = {
    "add": {"f": "%r = fadd $T %a, %b", "iu": "%r = add $T %a, %b"},
    "subtract": {"f": "%r = fsub $T %a, %b", "iu": "%r = sub $T %a, %b"},
    "multiply": {"f": "%r = fmul $T %a, %b", "iub": "%r = mul $T %a, %b"},
    "divide": {"f": "%r = fdiv $T %a, %b"},
    "square": {"f": "%r = fmul $T %a, %a"},
    "negative": {"f": "%r = fneg $T %a", "i": "%r = sub $T zeroinitializer, %a"},
    "absolute": {
        "f": "%r = call $T @llvm.fabs.$V($T %a)",
        "i": "%r = call $T @llvm.abs.$V($T %a, i1 0)",
    },
    **{name: {"f": f"%r = call $T @llvm.{name}.$V($T %a)"} for name in ("sqrt", "floor", "rint")},
    "copysign": {"f": "%r = call $T @llvm.copysign.$V($T %a, $T %b)"},
    "minimum": {
        "f": "%t = fcmp olt $T %a, %b" + _UNLESS_NAN.format("a"),
        "i": "%s = icmp slt $T %a, %b" + _SELECT,
    },
    "maximum": {
        "f": "%t = fcmp ogt $T %a, %b" + _UNLESS_NAN.format("a"),
        "i": "%s = icmp sgt $T %a, %b" + _SELECT,
    },
    "fmax": {"f": "%t = fcmp ogt $T %a, %b" + _UNLESS_NAN.format("b")},
    **{
        name: {
            "f": f"%r = fcmp o{order} $T %a, %b",
            "i": f"%r = icmp s{order} $T %a, %b",
            "u": f"%r = icmp u{order} $T %a, %b",
        }
        for name, order in _ORDERS.items()
    },
    "equal": {"f": "%r = fcmp oeq $T %a, %b", "iub": "%r = icmp eq $T %a, %b"},
    "not_equal": {"f": "%r = fcmp une $T %a, %b", "iub": "%r = icmp ne $T %a, %b"},
    "isnan": {"f": "%r = fcmp uno $T %a, %a"},
    "isfinite": {"f": "%d = fsub $T %a, %a\n%r = fcmp ord $T %d, %d"},
    **{f"bitwise_{name}": {"iub": f"%r = {name} $T %a, %b"} for name in ("and", "or", "xor")},
    "invert": {"b": "%r = icmp eq $T %a, zeroinitializer"},
    "left_shift": {"iu": "%r = shl $T %a, %b"},
    "right_shift": {"i": "%r = ashr $T %a, %b", "u": "%r = lshr $T %a, %b"},
    "where": {"fiub": "%r = select $B %c, $T %a, $T %b"},
}

_LOOP = """
define void @$NAME(ptr %to.r, ptr %to.a, ptr %to.b, ptr %to.c, i64 %count) {
entry:
  $BEFORE
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  $BODY
  %next = add i64 %i, $LANES
  %more = icmp slt i64 %next, %count
  br i1 %more, label %loop, label %end
end:
  ret void
}
"""

# Of the table `a`, the entries `b`, which are brought within 0 and `c`.
_TAKE = (
    "%last = load i64, ptr %to.c",
    """%at.b = getelementptr i64, ptr %to.b, i64 %i
    %b = load i64, ptr %at.b
    %positive = call i64 @llvm.smax.i64(i64 %b, i64 0)
    %index = call i64 @llvm.smin.i64(i64 %positive, i64 %last)
    %at.a = getelementptr $E, ptr %to.a, i64 %index
    %r = load $E, ptr %at.a
    %at.r = getelementptr $E, ptr %to.r, i64 %i
    store $E %r, ptr %at.r""",
)
# The first place of the least of `count` integers.
_ARGMIN = (
    "%first = load i64, ptr %to.a",
    """%least = phi i64 [%first, %entry], [%lesser, %loop]
    %place = phi i64 [0, %entry], [%r, %loop]
    %at.a = getelementptr i64, ptr %to.a, i64 %i
    %a = load i64, ptr %at.a
    %less = icmp slt i64 %a, %least
    %lesser = select i1 %less, i64 %a, i64 %least
    %r = select i1 %less, i64 %i, i64 %place
    store i64 %r, ptr %to.r""",
)

# A line is a kernel, its count, its trips, and for each operand an address and a stride by trip.
# Lines of no trips belong to the loop that the next line with trips ends.
_OPERAND = """
  %address.{0} = extractvalue %Line %line, 3, {0}
  %stride.{0} = extractvalue %Line %line, 4, {0}
  %offset.{0} = mul i64 %stride.{0}, %trip
  %to.{0} = getelementptr i8, ptr %address.{0}, i64 %offset.{0}"""
_PLAYER = """
%Line = type {ptr, i64, i64, [4 x ptr], [4 x i64]}
define void @play(ptr %lines, i64 %length) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %top = phi i64 [0, %entry], [%next.top, %loop]
  %trip = phi i64 [0, %entry], [%next.trip, %loop]
  %at = getelementptr %Line, ptr %lines, i64 %i
  %line = load %Line, ptr %at
  %kernel = extractvalue %Line %line, 0
  %count = extractvalue %Line %line, 1
  %trips = extractvalue %Line %line, 2
  $OPERANDS
  call void %kernel(ptr %to.0, ptr %to.1, ptr %to.2, ptr %to.3, i64 %count)
  %below = add i64 %i, 1
  %made = add i64 %trip, 1
  %repeats = icmp slt i64 %made, %trips
  %ends = icmp eq i64 %made, %trips
  %next = select i1 %repeats, i64 %top, i64 %below
  %next.top = select i1 %ends, i64 %below, i64 %top
  %going = select i1 %repeats, i64 %made, i64 %trip
  %next.trip = select i1 %ends, i64 0, i64 %going
  %more = icmp slt i64 %next, %length
  br i1 %more, label %loop, label %end
end:
  ret void
}
""".replace("$OPERANDS", "".join(map(_OPERAND.format, range(OPERANDS))))


class Kernel(NamedTuple):
    name: str  # NumPy's, or "astype"
    dtypes: tuple[np.dtype, ...]  # of the result, and then of each operand
    moving: tuple[bool, ...]  # Which operands have an element for each; the others have one in all.


_addresses: dict[Kernel, int] = {}
_engines: list[Any] = []  # They own the code.


def body(name: str, dtype: np.dtype) -> str | None:
    """That of an elementwise operation, if there is one."""
    return next(
        (text for kinds, text in _BODIES.get(name, {}).items() if dtype.kind in kinds), None
    )


def addresses(kernels: Iterable[Kernel]) -> list[int]:
    """Those that are new are compiled, in some 2 ms each."""
    kernels = list(kernels)
    missing = (each for each in kernels if each not in _addresses)
    if new := {f"k{n}": each for n, each in enumerate(dict.fromkeys(missing))}:
        engine = _compiled("".join(_source(*each) for each in new.items()))
        _addresses.update({each: engine.get_function_address(name) for name, each in new.items()})
    return [_addresses[each] for each in kernels]


@cache
def is_cached() -> bool:
    """Whether an earlier process has left its code, most of which this one will need too."""
    with suppress(Error, OSError):
        return any(cache_folder(_CACHE).iterdir())
    return False


@cache
def player() -> Callable[[int, int], None] | None:
    """It takes the address of some lines, and their number. None if the system forbids new code."""
    import llvmlite.binding as llvm

    try:
        llvm.check_jit_execution()
    except OSError:
        return None
    address = _compiled(_PLAYER).get_function_address("play")
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(address)


def _compiled(source: str) -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_default_triple().create_target_machine(cpu, features, 1, jit=True)

    def code() -> bytes:
        return machine.emit_object(llvm.parse_assembly(source))

    key = f"{llvm.llvm_version_info} {machine.triple} {cpu} {features} {source}"
    try:
        folder = cached(_CACHE, key, lambda folder: (folder / "code.o").write_bytes(code()))
        compiled = (folder / "code.o").read_bytes()
    except Error, OSError:  # A run needs no disk.
        compiled = code()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(compiled))
    engine.finalize_object()
    _engines.append(engine)
    return engine


def _source(symbol: str, kernel: Kernel) -> str:
    result, first, *_ = kernel.dtypes
    if kernel.name in ("take", "argmin"):
        lanes, (before, within) = 1, _TAKE if kernel.name == "take" else _ARGMIN
    else:
        lanes, loads = LANES, {False: "", True: ""}
        for name, dtype, moves in zip("abc", kernel.dtypes[1:], kernel.moving, strict=False):
            loads[moves] += _load(name, dtype, moves)
        work = _cast(first, result) if kernel.name == "astype" else body(kernel.name, first)
        before, within = loads[False], f"{loads[True]}{work}\n{_store(result)}"
    text = _LOOP.replace("$BEFORE", before).replace("$BODY", within)
    words = {"NAME": symbol, "LANES": str(lanes), "T": _vector(first), "B": f"<{LANES} x i1>"}
    words |= {"E": _element(first), "V": f"v{LANES}{first.kind}{8 * first.itemsize}"}
    for word, meaning in words.items():
        text = text.replace(f"${word}", meaning)
    return text


def _element(dtype: np.dtype) -> str:
    """As it is in memory."""
    return {"f4": "float", "f8": "double"}.get(dtype.str[1:], f"i{8 * dtype.itemsize}")


def _vector(dtype: np.dtype) -> str:
    return f"<{LANES} x {'i1' if dtype.kind == 'b' else _element(dtype)}>"


def _load(name: str, dtype: np.dtype, moves: bool) -> str:
    element, is_truth = _element(dtype), dtype.kind == "b"
    stored, value = f"<{LANES} x {element}>", f"%{name}{'.bytes' * is_truth}"
    if moves:
        text = f"""%at.{name} = getelementptr {element}, ptr %to.{name}, i64 %i
        {value} = load {stored}, ptr %at.{name}, align 1\n"""
    else:
        text = f"""%one.{name} = load <1 x {element}>, ptr %to.{name}, align 1
        {value} = shufflevector <1 x {element}> %one.{name}, <1 x {element}> poison,
            <{LANES} x i32> zeroinitializer\n"""
    return text + f"%{name} = icmp ne {stored} {value}, zeroinitializer\n" * is_truth


def _store(dtype: np.dtype) -> str:
    stored, how = f"<{LANES} x {_element(dtype)}>", "zext" if dtype.kind == "b" else "bitcast"
    return f"""%stored = {how} {_vector(dtype)} %r to {stored}
    %at.r = getelementptr {_element(dtype)}, ptr %to.r, i64 %i
    store {stored} %stored, ptr %at.r, align 1"""


def _cast(old: np.dtype, new: np.dtype) -> str:
    if new.kind == "b":
        return f"%r = {'fcmp une' if old.kind == 'f' else 'icmp ne'} $T %a, zeroinitializer"
    widens, sign = new.itemsize > old.itemsize or old.kind == "b", "s" if old.kind == "i" else "u"
    if (old.kind == "f") != (new.kind == "f"):
        how = f"{sign}itofp" if new.kind == "f" else "fptosi"
    elif new.itemsize == old.itemsize and not widens:
        how = "bitcast"
    elif new.kind == "f":
        how = "fpext" if widens else "fptrunc"
    else:
        how = {"s": "sext", "u": "zext"}[sign] if widens else "trunc"
    # As in NumPy, a float that no integer holds gives an arbitrary one.
    return f"%cast = {how} $T %a to {_vector(new)}\n%r = freeze {_vector(new)} %cast"
