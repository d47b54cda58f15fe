"""How a warm start places the particles, whatever the method.

Its first iteration evaluates each personal best again, so no value of the last run survives. A
swarm that has settled is too narrow to follow an optimum that jumps, so one particle in four is a
*scout*: it goes to the swarm's `g`, plus a random step of up to `2**-shrink` of the box. Particle 0
goes to `g` itself. For swarm 0, the overall best takes the place of `g`, which a restart may have
lost.

A swarm's *age* is the number of warm starts since its cold one. It changes the seed and deals the
scouts' scales anew, so that no two starts in a row make the same tries.
"""

AGE_BITS = 8
AGE_IN_SEED = 32 - AGE_BITS  # The age inverts the seed's bits from this one up.

SCOUT_BITS, SCOUT = 2, 1  # A scout's index ends in these bits.
# A scout's `shrink`, by its number among the scouts XOR the age. Any few in a row lie far apart.
SHRINKS = (0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15)
