"""The kinds of data on which a call must take about the same time, and the arguments made of them.

Every array is a matrix of rows, or broadcasts to one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import softmax_c as sc
import softmax_c.special

from .cells import Array, Shape, mixture

# From N(0, 3²) logits, and bools that are True at each row's label, to other logits.
Transform = Callable[[Array, Array], Array]
FEATURES = 8


def _unchanged(plain: Array, labelled: Array) -> Array:
    return plain


def _confident(margin: float) -> Transform:
    """Half of the margin lies on each side of 0, so that the binary losses are confident too."""
    return lambda plain, labelled: plain + margin * (labelled - 0.5)


def _masked(share: float, value: float) -> Transform:
    def transform(plain: Array, labelled: Array) -> Array:
        hidden = np.random.default_rng(3).random(plain.shape) < share
        return np.where(hidden & ~labelled, value, plain)

    return transform


def _padded(plain: Array, labelled: Array) -> Array:
    """-inf after the label, as under a causal mask."""
    return np.where(labelled.cumsum(-1) > labelled, -np.inf, plain)


@dataclass(frozen=True)
class Kind:
    logits: Transform = _unchanged
    other_logits: Transform | None = None  # KL divergence's `y`, if not of the same kind as `x`.
    temperature: float = 0.8
    weight: float = 1.0

    def affects(self, names: tuple[str, ...]) -> bool:
        """Whether a call that uses these names sees any difference from `PLAIN`."""
        return (
            self.logits is not _unchanged
            or (self.other_logits is not None and "y" in names)
            or (self.temperature != PLAIN.temperature and "t" in names)
            or (self.weight != PLAIN.weight and any(name.endswith("_weights") for name in names))
        )


PLAIN = Kind()
NEARLY_EQUAL = Kind(lambda plain, _: plain / 3000)
RISING = Kind(lambda plain, _: np.sort(plain))
KINDS = {
    **{f"confident by {by}": Kind(_confident(by)) for by in (20, 80, 120, 200, 740, 1500)},
    "confidently wrong": Kind(lambda plain, labelled: plain + 120 * np.roll(labelled, 1, -1)),
    "a tenth at -1e9": Kind(_masked(0.1, -1e9)),
    "most at -1e9": Kind(_masked(0.9, -1e9)),
    "a tenth at -inf": Kind(_masked(0.1, -np.inf)),
    "most at -inf": Kind(_masked(0.9, -np.inf)),
    "padded with -inf": Kind(_padded),
    "most of x at -1e9": Kind(_masked(0.9, -1e9), _unchanged),
    "most of y at -1e9": Kind(other_logits=_masked(0.9, -1e9)),
    "ties": Kind(lambda plain, _: (plain / 3).round()),
    "all equal": Kind(lambda plain, _: np.zeros_like(plain)),
    "nearly equal": NEARLY_EQUAL,
    "rising": RISING,
    "falling": Kind(lambda plain, _: -np.sort(-plain)),
    "log-likelihoods": Kind(lambda plain, _: mixture(plain)),
    "near -10,000": Kind(lambda plain, _: plain - 10_000),
    **{f"spread {by} times": Kind(lambda plain, _, by=by: by * plain) for by in (10, 100, 10_000)},
    **{f"temperature {t:g}": Kind(temperature=t) for t in (0.1, 1e-2, 1e-4)},
    **{f"weights near {w:g}": Kind(weight=w) for w in (1e-11, 1e-5, 1e5, 1e11)},
}


def usual_k(length: int) -> int:
    return min(50, (length + 1) // 2)


class Inputs(dict[str, Any]):
    """The names in the calls. Each is made when a call first uses it, in the dtype and order."""

    def __init__(self, shape: str, dtype: str, kind: Kind = PLAIN, **given: Any) -> None:
        parsed = Shape.parse(shape)
        self.shape, self.dtype, self.kind = parsed.lengths, dtype, kind
        self.order = "F" if parsed.variant == "F" else "C"
        self.rng = np.random.default_rng(0)
        self.seconds: dict[str, float] = {}  # The time of each call that has run on these inputs.
        super().__init__(sc=sc, special=softmax_c.special, np=np, rng=self.rng)
        self.update(n=self.shape[1], k=usual_k(self.shape[1]), t=kind.temperature)
        self.update(given)

    def __missing__(self, name: str) -> Array:
        array = MAKERS[name](self)
        dtype = self.dtype if array.dtype.kind == "f" else array.dtype
        self[name] = np.asarray(array, dtype, order=self.order)
        return self[name]

    def normal(self) -> Array:
        return self.rng.standard_normal(self.shape, np.float32)

    def weights(self, shape: int | tuple[int, ...]) -> Array:
        return self.kind.weight * self.rng.uniform(0.5, 1.5, shape)


def _other_logits(v: Inputs) -> Array:
    return (v.kind.other_logits or v.kind.logits)(v["plain"] + v.normal(), v["labelled"])


MAKERS: dict[str, Callable[[Inputs], Array]] = {
    "plain": lambda v: 3 * v.normal(),
    "labels": lambda v: v.rng.integers(v["n"], size=v.shape[0]),
    "labelled": lambda v: v["labels"][:, None] == np.arange(v["n"]),
    "x": lambda v: v.kind.logits(v["plain"], v["labelled"]),
    "y": _other_logits,
    "out": lambda v: np.zeros(v.shape),
    "mask": lambda v: (v.rng.random(v.shape) < 0.9) | v["labelled"] | (v["x"] == v["top"]),
    "top": lambda v: v["x"].max(-1, keepdims=True),
    "noise": Inputs.normal,
    "row_bias": lambda v: v.rng.standard_normal(v["n"]),
    "column_bias": lambda v: v.rng.standard_normal((v.shape[0], 1)),
    "padded": lambda v: np.where(v.rng.random(v.shape[0]) < 0.1, -100, v["labels"]),
    "one_hot": lambda v: v["labelled"].astype(float),
    "soft": lambda v: sc.softmax(v.normal()),
    "teacher": lambda v: sc.softmax(v["y"]),
    "probs": lambda v: sc.softmax(v["x"]),
    "log_probs": lambda v: sc.log_softmax(v["x"]),
    "class_weights": lambda v: v.weights(v["n"]),
    "row_weights": lambda v: v.weights(v.shape[0]),
    "entry_weights": lambda v: v.weights(v.shape),
    "signed_weights": lambda v: v.kind.weight * v.normal(),
    # One-hot features pick among the first rows of x, so the linear model's logits are of the kind.
    "picked": lambda v: np.arange(v.shape[0]) % FEATURES,
    "features": lambda v: np.eye(min(FEATURES, v.shape[0]))[v["picked"]],
    "coef": lambda v: np.maximum(v["x"][:FEATURES].T, -1e9),
    "picked_labels": lambda v: v["labels"][v["picked"]],
}
