"""An objective as data, and the way from there to the hardware's graph.

A program (steps.py) is what tracing recorded: NumPy's functions on float64 values, with the user's
lines. It can be evaluated as it stands (reference.py, library.py), on the run-time data of one run
(tables.py). To make a graph, it is simplified (rewrites.py), split between host and chip
(staging.py), and written in the hardware's operations (lowering.py, composites.py, values.py).
"""
