"""The traced forms of NumPy's and SciPy's functions. Importing a module registers its own."""

from spso.tracing.forms import algebra, formulas, hosting, indexing, labelled, scientific, sorting

__all__ = ["algebra", "formulas", "hosting", "indexing", "labelled", "scientific", "sorting"]
