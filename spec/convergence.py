"""When `tol` ends a run.

The *resolution* is `tol` in units of the last place, rounded down to a power of two. An iteration
*gains* unless the overall best is feasible and stays within one aligned span of that many floats.
It also gains while the last swarm has an allowance for violations, which holds the best back.

A best can rest for long while the swarm is still spread out, so the swarm must confirm it. Its two
*witnesses* take turns: one *agrees* if the personal best that it began the iteration with is less
than `2**SLACK_BITS` resolutions, and less than a binade, behind the overall best. There are two,
since either may own that best.
"""

import math

AGREEING_ITERATIONS = 8  # so many in a row that agree and do not gain end a run
QUIET_ITERATIONS = 256  # and so many that do not gain, for a swarm that never gathers
SLACK_BITS = 4  # Amid rounding noise, the best is a lucky point that the others never match.
FRACTION_BITS = 23


def resolution_bits(tol: float) -> int:
    """The resolution is 2 to this power. `tol` is above 0 and below 1."""
    return max(math.frexp(tol)[1] - 1 + FRACTION_BITS, 0)


def witness(particles: int, iteration: int) -> int:
    """A particle of the last swarm, for an iteration that is counted from 1."""
    return max(particles - 1 - iteration % 2, 0)
