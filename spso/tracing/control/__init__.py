"""Python's `if`, `for` and `try`, on values that are traced.

A function's source is found (source.py), and each block of it becomes a closure (rewriting.py) that
is handed to runtime.py. A branch runs both of its blocks and selects between what they left
(branches.py). A loop runs its block for all trips at once (loops.py, trips.py). Both find what a
block changed by looking at all that it can reach (state.py).
"""
