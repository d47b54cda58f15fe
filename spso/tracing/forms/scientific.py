"""The functions of SciPy that objectives use most. They are known by name, without importing it."""

import math
from typing import Any

import numpy as np

from spso.tracing.array import array, call, cells_of, refuse, sources_of, unsupported
from spso.tracing.control.loops import loop
from spso.tracing.forms.basic import elementwise, traces

traces("scipy.special.expit")(lambda a: 1 / (1 + np.exp(-array(a))))
traces("scipy.special.logit")(lambda p: np.log(array(p) / (1 - array(p))))
traces("scipy.special.log_expit")(lambda a: -np.logaddexp(0, -array(a)))
traces("scipy.special.ndtr")(lambda a: 0.5 * elementwise("erfc", array(a) * -math.sqrt(0.5)))
traces("scipy.special.xlogy")(
    lambda a, b: call(np.where, array(a) == 0, 0, array(a) * np.log(array(b)))
)


@traces("scipy.special.softmax")
def _softmax(x: Any, axis: Any = None) -> Any:
    grown = np.exp(array(x) - np.max(array(x), axis, keepdims=True))
    return grown / np.sum(grown, axis, keepdims=True)


@traces("scipy.special.logsumexp")
def _logsumexp(a: Any, axis: Any = None, b: Any = 1, keepdims: bool = False) -> Any:
    largest = np.max(array(a), axis, keepdims=True)
    largest = call(np.where, np.isfinite(largest), largest, 0)
    total = np.log(np.sum(b * np.exp(array(a) - largest), axis, keepdims=True)) + largest
    return total if keepdims else np.squeeze(total, axis)


traces("scipy.special.log_softmax")(
    lambda x, axis=None: array(x) - _logsumexp(x, axis, keepdims=True)
)


@traces("scipy.signal.lfilter")
def _lfilter(b: Any, a: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    """A loop in SciPy's own form, the transposed direct form II."""
    if not sources_of((b, a, x, zi)).point:  # the host has SciPy itself
        refuse(unsupported("scipy.signal.lfilter with precompute=False"), (b, a, x, zi))
    b, a = np.atleast_1d(array(b)), np.atleast_1d(array(a))
    b, a = [each / a[0] for each in b], [each / a[0] for each in a]
    order = max(len(a), len(b)) - 1
    delays = [0.0] * order if zi is None else list(np.moveaxis(array(zi), axis, 0))
    outputs: list[Any] = []

    def step(sample: Any) -> None:
        def plus(total: Any, coefficients: list[Any], index: int, value: Any) -> Any:
            is_needed = index < len(coefficients) and cells_of(coefficients[index]).any()
            return total + coefficients[index] * value if is_needed else total

        output = plus(delays[0] if order else 0.0, b, 0, sample)
        later = enumerate([*delays[1:], 0.0][:order], 1)
        delays[:] = [plus(plus(delay, b, i, sample), a, i, -output) for i, delay in later]
        outputs.append(output)

    loop(np.moveaxis(array(x), axis, 0), step, reaches=[delays, outputs])
    result = np.moveaxis(array(outputs), 0, axis)
    return result if zi is None else (result, np.moveaxis(array(delays), 0, axis))
