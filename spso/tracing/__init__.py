"""From a user's NumPy function to a program.

The function (function.py) runs on `Traced` arrays (array.py), whose elements are cells (cells.py,
vectors.py), and leaves its steps on a tape (tape.py, recording.py). NumPy's functions have traced
forms (forms/), names that NumPy cannot intercept get stand-ins (standins.py, patching.py), and `if`
and `for` are rewritten (control/). Sums that Python spelled out are rolled into vectors
(rolling.py), the lengths that follow the data are found (rows.py), and the program is held against
the real function (sampling.py). tracer.py runs these stages.
"""

from spso.tracing import forms as forms  # registers them
