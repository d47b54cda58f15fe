"""The compact evaluator's processor and its compiler.

A graph is lowered to blocks of statements (`code`), each block is scheduled, values are given
registers, and the result is assembled into a `Program`, which the `ProgramSequencer` issues.
"""
