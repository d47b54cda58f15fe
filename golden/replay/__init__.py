"""Runs the model's own NumPy code in machine code, since a small array costs NumPy mostly its call.

A function is called once on symbols (symbols.py), which write down each operation that it asks
for. That tape (tape.py) is then played as often as needed, by a small loop for each operation
(kernels.py). gauge.py says when this pays, and state.py does it for methods that change an object.
Every operation is exact or rounded as IEEE 754 says, so no bit depends on which way it ran.
"""
