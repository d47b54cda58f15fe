"""From a user's NumPy function to the operation graph.

The function runs on `Traced` arrays (array.py, functions.py, formulas.py), with stand-ins for the
names that NumPy cannot intercept (standins.py), and leaves its steps on a tape (tape.py, cells.py).
Loops are rolled into vectors (rolling.py), the steps are checked against the real function
(reference.py), lengths that follow the data are found (rows.py), and the steps are rewritten in
the hardware's operations (lowering.py, composites.py, values.py). tracer.py runs these stages.
"""

from spso.tracing import formulas as formulas  # registers them
