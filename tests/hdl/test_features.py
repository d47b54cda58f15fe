"""A core has no logic for what its design does not ask for."""

import re
from functools import cache

import numpy as np
import pytest
from amaranth.back import rtlil

import spso

# What each adds to a problem and to its design, and words in the names of its logic.
FEATURES = {
    "tol": ({}, {"tol": 0}, {"tol", "convergence", "witness"}),
    "equality": ({"constraints": {"type": "eq", "fun": np.prod}}, {}, {"allowance", "strict"}),
    "whole number": ({"integrality": [True, False]}, {}, {"floor", "rint", "rounding", "whole"}),
    "wide bounds": ({"bounds": [(-4, 4), (0, 1e20)]}, {}, {"origin"}),
}


@cache
def words_in_core(feature=None):
    """Of the names of its modules, and of its wires that have any bits."""
    posed, designed, _ = FEATURES[feature] if feature else ({}, {}, None)
    problem = spso.Problem(np.sum, **{"bounds": [(-4, 4)] * 2, "constraints": np.prod} | posed)
    text = rtlil.convert(spso.Design(problem, particles=4, **designed).core(), emit_src=False)
    names = re.findall(r"^\s*(?:module|wire width [1-9]).*?\\(\S+)", text, re.MULTILINE)
    return set(re.findall("[a-z]+", " ".join(names).replace("from_zero", "origin")))


@pytest.mark.slow
@pytest.mark.parametrize("feature", FEATURES)
def test_only_a_design_with_a_feature_has_its_logic(feature):
    *_, words = FEATURES[feature]
    assert words <= words_in_core(feature)
    assert words.isdisjoint(words_in_core())
