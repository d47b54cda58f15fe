"""The elementwise operations that the golden model and the hardware both implement."""

from enum import Enum, StrEnum, auto

REVISION = 1  # raise it when an operation gives other bits: older bitstreams are then refused
CANONICAL_NAN = 0x7FC00000


class Kind(Enum):
    """What a value is. The number is its width in bits."""

    FLOAT = 32
    TRUTH = 1


class Op(StrEnum):
    """An operation on binary32 numbers or truths.

    Each agrees with the NumPy function of its name, but a NaN's sign and payload mean nothing:
    it is made canonical where it leaves the graph.
    """

    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    SQRT = auto()
    NEGATIVE = auto()
    ABSOLUTE = auto()
    COPYSIGN = auto()
    MINIMUM = auto()  # NaN if either is; of two equals, the first
    MAXIMUM = auto()
    FLOOR = auto()
    RINT = auto()
    EXP = auto()
    LOG = auto()
    SIN = auto()
    COS = auto()
    ARCTAN = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    EQUAL = auto()
    ISFINITE = auto()
    LOGICAL_AND = auto()
    LOGICAL_OR = auto()
    LOGICAL_NOT = auto()
    WHERE = auto()
    # A coarse product of finite numbers that needs one small multiplier, for a fraction of a
    # width. Each significand is cut to 16 bits and their product to 24. The result is +0 if an
    # operand is zero or subnormal, or if it would be. It must not overflow.
    SHORT_MULTIPLY = auto()

    @property
    def operands(self) -> tuple[Kind, ...]:
        match self:
            case Op.WHERE:
                return Kind.TRUTH, Kind.FLOAT, Kind.FLOAT
            case Op.LOGICAL_AND | Op.LOGICAL_OR:
                return Kind.TRUTH, Kind.TRUTH
            case Op.LOGICAL_NOT:
                return (Kind.TRUTH,)
            case _:
                return (Kind.FLOAT,) * (1 if self in _UNARY else 2)

    @property
    def result(self) -> Kind:
        return Kind.TRUTH if self in _TESTS else Kind.FLOAT


_UNARY = {Op.SQRT, Op.NEGATIVE, Op.ABSOLUTE, Op.FLOOR, Op.RINT, Op.ISFINITE}
_UNARY |= {Op.EXP, Op.LOG, Op.SIN, Op.COS, Op.ARCTAN}
_TESTS = {Op.LESS, Op.LESS_EQUAL, Op.EQUAL, Op.ISFINITE}
_TESTS |= {Op.LOGICAL_AND, Op.LOGICAL_OR, Op.LOGICAL_NOT}
