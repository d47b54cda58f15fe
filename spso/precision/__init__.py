"""Holds the graph in float32 against the program in float64, so that no artefact is a success.

verdict.py decides, by looking for a better point (descent.py) that float32 cannot see, and cause.py
names the operation that is to blame.
"""
