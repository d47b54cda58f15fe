"""Which circuit carries out each operation, and how large it is."""

from spso.hdl.arithmetic import (
    adder,
    divider,
    exact,
    exponential,
    integral,
    multiplier,
    trigonometry,
)
from spso.hdl.arithmetic.factor import Factor
from spso.hdl.arithmetic.operator import Circuit, Operator, Swapped
from spso.hdl.arithmetic.scale import Scale
from spso.hdl.primitives.size import Size
from spso.spec.binary32 import is_power_of_two
from spso.spec.machine import Depth
from spso.spec.operations import Op

Choices = frozenset[int] | None  # the patterns that an operand can take, if they are known

# The sizes are those of `benchmarks/operators.py`; a tuple has a figure for each depth.
Figure = int | tuple[int, int, int, int]
_GENERAL: dict[Op, tuple[Circuit, *tuple[Figure, ...]]] = {
    # circuit, LUTs, flip-flops, multipliers, block RAMs
    Op.ADD: (adder.add, (515, 515, 530, 515), (132, 174, 287, 515)),
    Op.SUBTRACT: (adder.subtract, (515, 515, 530, 515), (132, 174, 287, 515)),
    Op.DIVIDE: (divider.divide, (1243, 824, 822, 804), (901, 902, 1067, 1236), 4, 2),
    Op.SQRT: (divider.sqrt, (606, 401, 402, 395), (486, 444, 625, 700), 4, 2),
    Op.EXP: (exponential.exp, (770, 545, 534, 522), (398, 368, 619, 742), 3, 3),
    Op.LOG: (exponential.log, (836, 682, 695, 678), (642, 698, 1001, 1186), 7, 3),
    Op.SIN: (trigonometry.sin, (1158, 670, 681, 680), (766, 694, 890, 943), 8, 3),
    Op.COS: (trigonometry.cos, (1269, 678, 683, 666), (780, 635, 818, 862), 8, 3),
    Op.ARCTAN: (trigonometry.arctan, (463, 231, 231, 231), (357, 288, 435, 435), 3, 6),
    Op.SHORT_MULTIPLY: (multiplier.short_multiply, 77, 111, 1),
    Op.NEGATIVE: (exact.negative, 1),
    Op.ABSOLUTE: (exact.absolute, 0),
    Op.COPYSIGN: (exact.copysign, 12, 32),
    Op.MINIMUM: (exact.minimum, 100, (32, 32, 97, 97)),
    Op.MAXIMUM: (exact.maximum, 100, (32, 32, 97, 97)),
    Op.FLOOR: (integral.floor, 144, (32, 89, 145, 145)),
    Op.RINT: (integral.rint, 198, (32, 89, 145, 145)),
    Op.LESS: (exact.less, 70, 1),
    Op.LESS_EQUAL: (exact.less_equal, 70, 1),
    Op.EQUAL: (exact.equal, 38, 1),
    Op.ISFINITE: (exact.isfinite, 3, 1),
    Op.LOGICAL_AND: (exact.logical_and, 1, 1),
    Op.LOGICAL_OR: (exact.logical_or, 1, 1),
    Op.LOGICAL_NOT: (exact.logical_not, 1),
    Op.WHERE: (exact.where, 32, 32),
}


def operator(
    op: Op,
    depth: Depth,
    choices: tuple[Choices, ...] = (None, None),
    square: bool = False,
    dsps_saved: int = 0,
) -> Operator:
    """The cheapest operator that gives the bits of `op`.

    `choices` says what is known of each operand, and `square` that both are the same value. Every
    operand is still to be connected. A multiplier does without up to `dsps_saved` DSP blocks.
    """
    if op is Op.MULTIPLY:
        return Operator(op, depth, *_product(depth, choices[0], choices[1], square, dsps_saved))
    if op is Op.DIVIDE and choices[1] and all(map(is_power_of_two, choices[1])):
        scale = Scale(Factor.of(choices[1]), divide=True)
        return Operator(op, depth, scale, scale.size(depth))
    circuit, *figures = _GENERAL[op]
    column = list(Depth).index(depth)
    size = Size(*(figure if isinstance(figure, int) else figure[column] for figure in figures))
    if op in (Op.ADD, Op.SUBTRACT) and any(known and len(known) == 1 for known in choices):
        size += Size(luts=-90)  # synthesis folds a constant into the comparison and the swap
    if op is Op.WHERE and any(known and len(known) == 1 for known in choices[1:]):
        size = Size(luts=1, ffs=size.ffs)  # The flip-flops' own set and reset give a constant.
    return Operator(op, depth, circuit, size, general=size.luts > 200 and not any(choices))


def _product(
    depth: Depth, first: Choices, second: Choices, square: bool, saved: int
) -> tuple[Circuit, Size]:
    if square:
        squarer = multiplier.Multiplier(square=True, dsps_saved=saved)
        return squarer, squarer.size(depth)
    by_second, by_first = _times(second, saved), _times(first, saved)
    options = [(by_second, by_second.size(depth)), (Swapped(by_first), by_first.size(depth))]
    return min(options, key=lambda option: (option[1].dsps, option[1].luts))


def _times(choices: Choices, saved: int) -> Scale | multiplier.Multiplier:
    if choices and all(is_power_of_two(word) or not word & 0x7FFFFFFF for word in choices):
        return Scale(Factor.of(choices))
    return multiplier.Multiplier(Factor.of(choices), dsps_saved=saved)
