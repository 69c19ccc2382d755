"""The public functions that need no more than `on_whole_rows`.

Their modules import this one, so their contents are looked up only at a call.
"""

from typing import Any

from .. import _backward, _binary, _entropy, _softmax
from .._inputs.arrays import Axis
from .._inputs.errors import shapes_differ
from . import checks
from .graphs import Lazy, Task
from .whole_rows import on_whole_rows


def softmax_and_logsumexp(
    x: Any,
    axis: Axis,
    temperature: object,
    where: object,
    dtype: object,
    out: object,
    bias: Any,
) -> Any:
    return on_whole_rows(
        _softmax.softmax_and_logsumexp, {"x": x, "bias": bias},
        axis=axis, temperature=temperature, where=where, dtype=dtype, out=out,
    )  # fmt: skip


def sigmoid(x: Lazy, out: object) -> Lazy:
    return on_whole_rows(_binary.sigmoid, {"x": x}, out=out)


def log_sigmoid(x: Lazy, out: object) -> Lazy:
    return on_whole_rows(_binary.log_sigmoid, {"x": x}, out=out)


def _backward_pass(function: Task, grad: Any, forward: Any, name: str, **options: Any) -> Lazy:
    grad = checks.sized(grad, "grad", keep_mask=True)
    forward = checks.sized(forward, name, keep_mask=True)
    if grad.shape != forward.shape:
        raise shapes_differ("grad", grad.shape, name, forward.shape)
    return on_whole_rows(function, {name: forward, "grad": grad}, **options)


def softmax_backward(
    grad: Any, probs: Any, axis: Axis, temperature: object, where: object, out: object
) -> Lazy:
    return _backward_pass(
        _backward.softmax_backward, grad, probs, "probs",
        axis=axis, temperature=temperature, where=where, out=out,
    )  # fmt: skip


def log_softmax_backward(
    grad: Any, log_probs: Any, axis: Axis, temperature: object, where: object, out: object
) -> Lazy:
    return _backward_pass(
        _backward.log_softmax_backward, grad, log_probs, "log_probs",
        axis=axis, temperature=temperature, where=where, out=out,
    )  # fmt: skip


def entropy(x: Any, axis: Axis, temperature: object, where: object, dtype: object) -> Lazy:
    return on_whole_rows(
        _entropy.entropy, {"x": x}, axis=axis, temperature=temperature, where=where, dtype=dtype
    )


def kl_divergence(
    x: Any, y: Any, axis: Axis, temperature: object, where: object, dtype: object
) -> Lazy:
    return on_whole_rows(
        _entropy.kl_divergence, {"x": x, "y": y},
        axis=axis, temperature=temperature, where=where, dtype=dtype,
    )  # fmt: skip
