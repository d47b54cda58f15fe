"""How a search reaches the optimum on an equality, and not merely a point that meets it.

A swarm that had to meet an equality at once would land somewhere on it, and could hardly move along
it. So within a swarm, a violation up to its *allowance* counts as none. The allowance shrinks to 0,
and personal bests are ranked anew against it in every iteration; `g` is then the best of them. The
overall best takes each `g` at its true rank.

A scatter is ranked strictly, and the last particle's violation becomes the allowance. After every
other scatter there is none, since an allowance leads some problems astray. It is kept as the bits
of a float, so taking 2**23 from it halves it.
"""

from spso.spec.binary32 import to_word

HALVING = 1 << 23
# A run of 2**n iterations or more has time for 2**(RUN_BITS - n) in each: 32 halvings in all.
RUN_BITS, SHORTEST_RUN_BITS = 28, 3


def shrinkage(variables: int, iterations: int) -> int:
    """For each iteration. A swarm in more variables is slower to follow."""
    hurried = 1 << RUN_BITS >> max(iterations.bit_length() - 1, SHORTEST_RUN_BITS)
    return max(HALVING // min(2 * variables, 16), hurried)


def least(constraint_tol: float) -> int:
    """Below this, the allowance becomes 0."""
    return to_word(constraint_tol / 4)
