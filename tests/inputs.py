"""Logits that are hard to get right, the layouts they come in, and arguments to go with them."""

import contextlib
import functools
import inspect

import numpy as np

import softmax_c as sc

HALVES = [np.dtype(np.float16)]
# The accuracy tests also run under emulators, with NumPy and pytest alone.
with contextlib.suppress(ModuleNotFoundError):
    from ml_dtypes import bfloat16

    HALVES.append(np.dtype(bfloat16))
FLOATS = [*HALVES, np.dtype(np.float32), np.dtype(np.float64)]
INTEGERS = [np.dtype(kind + size) for kind in "iu" for size in "1248"]
ELEMENT_TYPES = [*FLOATS, *INTEGERS, np.dtype(bool)]

SETTINGS = ["get_num_threads", "set_num_threads", "show_config"]
# Each public function that takes arrays, with its parameters. A new one is here at once.
PARAMETERS = {
    name: inspect.signature(getattr(sc, name)).parameters
    for name in sc.__all__
    if inspect.isroutine(getattr(sc, name)) and name not in SETTINGS
}
ALL_FUNCTIONS = list(PARAMETERS)

SOFTMAX_FAMILY = ["softmax", "log_softmax", "logsumexp", "softmax_and_logsumexp"]
CROSS_ENTROPY = ["cross_entropy", "cross_entropy_and_grad"]
BACKWARD = ["softmax_backward", "log_softmax_backward"]
SIGMOID = ["sigmoid", "log_sigmoid"]
BINARY = ["binary_cross_entropy", "binary_cross_entropy_and_grad"]
SAMPLING = [name for name in ALL_FUNCTIONS if "top_p" in PARAMETERS[name]]
LINEAR = ["linear_cross_entropy", "linear_cross_entropy_and_grad"]
ROW_WISE = SOFTMAX_FAMILY + CROSS_ENTROPY + BACKWARD
FUNCTIONS = ROW_WISE + SIGMOID + BINARY  # those that bounds.check can judge
# BLAS has threads, rounding and a need for stack of its own.
WITHOUT_BLAS = [name for name in ALL_FUNCTIONS if name not in LINEAR]
WITH_OUT = [name for name in FUNCTIONS if "out" in PARAMETERS[name]]
WITH_TEMPERATURE = [name for name in FUNCTIONS if "temperature" in PARAMETERS[name]]

TEMPERATURES = [1e-6, 1.7e-3, 0.2, 0.7, 3.0, 977.7, 1e6]
EXTREME_TEMPERATURES = [1e-30, 1e30]
# From here on a kernel subtracts a row's maximum: kShiftFrom in src/math/exp.h, for float32 and
# float64, without FMA and with it.
SHIFT_THRESHOLDS = [512, 2048, 8192, 1e9]

# A shape and an axis for each way that the kernels sweep an array.
SWEEPS = {
    "short rows": ((300, 5), -1),
    "rows": ((24, 203), -1),
    "columns": ((2, 19, 70), 1),
    "long columns": ((4200, 3), 0),
    # Only float32 results keep the first of these whole; the second is always cut into segments.
    "long row": ((1, 140_001), -1),
    "segmented row": ((1, 262_201), -1),
}
SMALL_SWEEPS = {name: sweep for name, sweep in SWEEPS.items() if not name.endswith(" row")}


def vanishing_gap(dtype):
    """A logit this far below the winner gives 0, even with two weights of 1e6 and T = 1e-6."""
    return 45 - float(np.log(np.finfo(dtype).smallest_subnormal))


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def _lift_one(rng, x, margins):
    x[np.arange(len(x)), rng.integers(x.shape[1], size=len(x))] = x.max(axis=1) + margins
    return x


def _plain(rng, rows, length, gap):
    return rng.normal(0, rng.choice([1, 3, 10], (rows, 1)), (rows, length))


def _any_spread(rng, rows, length, gap):
    return rng.normal(0, log_uniform(rng, 1e-4, 1e30, (rows, 1)), (rows, length))


def _offset(rng, rows, length, gap):
    offsets = log_uniform(rng, 10, 1e9, (rows, 1)) * rng.choice([-1, 1], (rows, 1))
    return _plain(rng, rows, length, gap) + offsets


def _underflowing(rng, rows, length, gap):
    x = rng.uniform(-gap, 0, (rows, length))
    return x - x.max(axis=1, keepdims=True) + rng.normal(0, 3, (rows, 1))


def _near_threshold(rng, rows, length, gap):
    """Maxima on both sides of the sizes at which a kernel may start to subtract them."""
    sizes = [128, 256, 1024, 4096, *SHIFT_THRESHOLDS]
    edges = rng.choice([-1, 1], (rows, 1)) * rng.choice(sizes, (rows, 1))
    return _underflowing(rng, rows, length, gap) + edges


def _confident(rng, rows, length, gap):
    return _lift_one(rng, rng.normal(0, 2, (rows, length)), rng.uniform(5, gap, rows))


def _barely_a_tail(rng, rows, length, gap):
    """All but the winner sum to about a subnormal, which a weight or temperature may lift again."""
    return _lift_one(rng, rng.normal(0, 2, (rows, length)), rng.uniform(gap - 70, gap, rows))


def _flat_tail(rng, rows, length, gap):
    """Equal terms, whose rounding errors add up instead of cancelling."""
    x = np.repeat(rng.normal(0, 5, (rows, 1)), length, axis=1)
    return _lift_one(rng, x, log_uniform(rng, 1e-3, 30, rows))


def _ties(rng, rows, length, gap):
    return rng.integers(-2, 1, (rows, length)) * rng.uniform(0, 20, (rows, 1)) + rng.normal()


def _ramp(rng, rows, length, gap):
    """A running maximum changes in every block, or in none."""
    heights = log_uniform(rng, 1, 1e4, (rows, 1)) * rng.choice([-1, 1], (rows, 1))
    return np.linspace(0, 1, length) * heights


def _language_model(rng, rows, length, gap):
    x = rng.normal(-90, 3.6, (rows, length))
    return x + (rng.random(x.shape) < 3 / length) * rng.uniform(15, 25, x.shape)


def _causal(rng, rows, length, gap):
    seen = np.arange(length) <= rng.integers(length, size=(rows, 1))
    return np.where(seen, _plain(rng, rows, length, gap), -np.inf)


KINDS = {
    make.__name__[1:]: make
    for make in (
        *(_plain, _any_spread, _offset, _underflowing, _near_threshold, _confident),
        *(_barely_a_tail, _flat_tail, _ties, _ramp, _language_model, _causal),
    )
}


def hard_logits(rng, shape, dtype, axis=-1, kind=None, temperature=1.0):
    """C-ordered logits whose rows, over the temperature, are of one kind or of each in turn."""
    x = np.moveaxis(np.empty(shape), axis, -1)
    rows = np.empty((int(np.prod(x.shape[:-1])), x.shape[-1]))
    kinds = [kind] if kind else rng.permutation(list(KINDS))
    for first, name in enumerate(kinds[: len(rows) if rows.size else 0]):
        share = rows[first :: len(kinds)]
        share[...] = KINDS[name](rng, *share.shape, vanishing_gap(dtype))
    return np.moveaxis(rows.reshape(x.shape) * temperature, -1, axis).astype(dtype, order="C")


def plain_logits(rng, shape, dtype=np.float64):
    return rng.normal(0, 3, shape).astype(dtype)


def logits_of_type(rng, shape, dtype):
    """Plain logits in any of ELEMENT_TYPES, negative ones too where it has them."""
    x = plain_logits(rng, shape)
    return (x > 0 if dtype.kind == "b" else np.abs(x) if dtype.kind == "u" else x).astype(dtype)


def elementwise_logits(rng, size, dtype):
    """Both tails down to underflow, the middle, and every magnitude of the dtype."""
    info, gap = np.finfo(dtype), vanishing_gap(dtype)
    any_magnitude = log_uniform(rng, float(info.smallest_subnormal), float(info.max) / 2, size)
    choices = [rng.uniform(0, gap, size), rng.uniform(0, 20, size), rng.random(size), any_magnitude]
    return (np.choose(rng.integers(4, size=size), choices) * rng.choice([-1, 1], size)).astype(
        dtype
    )


def labels_for(rng, x, axis=-1):
    """Half of the labels name the winner, where the loss and its gradient are prone to cancel."""
    winners = np.argmax(x, axis)
    others = rng.integers(x.shape[axis], size=winners.shape)
    return np.where(rng.random(winners.shape) < 0.5, winners, others)


def one_hot(labels, shape, axis=-1):
    return np.moveaxis(labels[..., None] == np.arange(shape[axis]), -1, axis).copy()


def soft_targets(rng, x, axis=-1):
    """Distributions with zeros: on each -inf logit and here and there."""
    shares = rng.random(x.shape) ** 4 * (rng.random(x.shape) < 0.8) * np.isfinite(x)
    return (shares / np.maximum(shares.sum(axis, keepdims=True), 1e-3)).astype(x.dtype)


def weights(rng, shape, dtype=np.float64):
    """The whole range that the bounds cover, both ends of it, and zeros."""
    values = np.clip(log_uniform(rng, 1e-8, 1e8, shape), 1e-6, 1e6)
    return np.where(rng.random(shape) < 0.1, 0, values).astype(dtype)


def arguments(name, rng, x, axis=-1):
    """Valid positional arguments, `x` first, for the public function of this name.

    The `linear_` functions take the rows of `x` as features, and have as many classes as features,
    up to 50.
    """
    if name in CROSS_ENTROPY:
        return x, labels_for(rng, x, axis), axis
    if name in BACKWARD:
        terms = np.exp(rng.normal(0, 1, x.shape))
        probs = terms / terms.sum(axis, keepdims=True)
        return x, np.asarray(np.log(probs) if "log" in name else probs, x.dtype), axis
    if name in BINARY:
        return x, rng.integers(2, size=x.shape).astype(x.dtype)
    if name in LINEAR:
        features, length = np.moveaxis(x, axis, -1), x.shape[axis]
        coef = rng.normal(0, length**-0.5, (min(length, 50), length)).astype(x.dtype)
        return features, coef, rng.integers(len(coef), size=features.shape[:-1])
    if name == "top_k":
        return x, min(4, x.shape[axis]), axis
    if name == "kl_divergence":
        return x, plain_logits(rng, x.shape, x.dtype), axis
    return (x, axis) if "axis" in PARAMETERS[name] else (x,)


def repeatable(name):
    """The public function of this name, with a seed if it draws."""
    function = getattr(sc, name)
    return functools.partial(function, rng=1) if "rng" in PARAMETERS[name] else function


def logits_shape(name, args):
    """For these positional arguments: the shape of the logits, and the axis of their classes."""
    if name in LINEAR:
        return (*args[0].shape[:-1], len(args[1])), -1
    return args[0].shape, args[-1] if "axis" in PARAMETERS[name] else -1


def option_values(name, rng, args):
    """Valid values for each keyword-only parameter: an ordinary one, then others and the edges."""
    shape, axis = logits_shape(name, args)
    classes, dtype = shape[axis], args[0].dtype
    rows = shape if name in BINARY else tuple(np.delete(shape, axis))
    greedy = [0] if name in SAMPLING else []

    def scaled_weights(shape):
        ordinary = rng.uniform(0.5, 2, shape)
        return [ordinary.astype(np.float32), weights(rng, shape), ordinary * 1e-25, ordinary * 1e25]

    def masks():
        scattered = rng.random(shape) < 0.7
        np.moveaxis(scattered, axis, 0)[0] = True
        padding = rng.random((*shape[:-1], 1)) < 0.7
        return [scattered] if name in SAMPLING else [scattered, padding]  # They refuse empty rows.

    values = {
        "temperature": lambda: [0.7, 1e-4, 977.7, *EXTREME_TEMPERATURES, *greedy],
        "where": masks,
        "bias": lambda: [plain_logits(rng, shape[-1], dtype), np.float32(-1e9) * ~masks()[0]],
        "dtype": lambda: [np.float64, np.float32, np.float16],
        "out": lambda: [np.zeros(shape, dtype)],
        "keepdims": lambda: [True],
        "log": lambda: [True],
        "top_k": lambda: [3, 1, 50, classes],
        "top_p": lambda: [0.9, 1e-9, 0.999, 1.0],
        "min_p": lambda: [0.1, 0.0, 1e-30, 1.0],
        "size": lambda: [3, (2, 1)],
        "rng": lambda: [2],
        "reduction": lambda: ["sum", "none", "mean"],
        "class_weight": lambda: scaled_weights(classes),
        "sample_weight": lambda: scaled_weights(rows),
        "pos_weight": lambda: scaled_weights(shape[-1]),
        "ignore_index": lambda: [0],
        "label_smoothing": lambda: [0.1, 1.0],
        "intercept": lambda: [plain_logits(rng, classes, dtype)],
        "features_grad": lambda: [True],
    }
    return {
        key: values[key]()
        for key, parameter in PARAMETERS[name].items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }


def option_sets(name, rng, args):
    """No option, each value of each option alone, and the ordinary values of all together."""
    values = option_values(name, rng, args)
    seed = {"rng": 1} if "rng" in values else {}
    alone = [{key: value} for key, choices in values.items() for value in choices]
    together = {key: choices[0] for key, choices in values.items() if key not in ("out", "dtype")}
    return [seed | options for options in ({}, *alone, together)]


def distribution_calls(x, y, axis=-1, where=None):
    """(name, arguments, options) for each way through sample, top_k, entropy and kl_divergence."""
    shared = {"axis": axis, "where": where}
    filters = [{}, {"top_k": 3, "min_p": 0.1}, {"top_p": 0.9}]
    return [
        *(("sample", (x,), shared | options | {"rng": 1}) for options in filters),
        *(("top_k", (x, min(k, x.shape[axis])), shared) for k in (1, 4)),
        ("entropy", (x,), shared),
        ("kl_divergence", (x, y), shared),
    ]


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def full_size_part(name, result):
    """The part of a result that `out` receives."""
    return as_tuple(result)[1 if name.endswith("_and_grad") else 0]


def same_bits(a, b):
    """Whether two results agree in every bit but the sign and payload of a NaN."""
    return all(
        p.dtype == q.dtype
        and np.array_equal(p, q, equal_nan=True)
        and np.all((np.signbit(p) == np.signbit(q)) | np.isnan(p))
        for p, q in zip(as_tuple(a), as_tuple(b), strict=True)
    )


def strided(x, steps):
    """A copy of `x` that takes each axis in these steps through a larger array of rubbish."""
    shape = [n * abs(step) for n, step in zip(x.shape, steps, strict=True)]
    view = np.full(shape, 77, x.dtype)[(*(slice(None, None, step) for step in steps), ...)]
    view[...] = x
    return view


def at_byte_offset(x, offset):
    """A C-ordered copy of `x` that starts this many bytes after a cache line does."""
    memory = np.empty(x.nbytes + 64 + offset, np.uint8)
    view = np.ndarray(x.shape, x.dtype, memory, -memory.ctypes.data % 64 + offset)
    view[...] = x
    return view


def _read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def _record_field(x):
    """Strides that are no multiple of the item size."""
    records = np.zeros(x.shape, [("value", x.dtype), ("flag", np.uint8)])
    records["value"] = x
    return records["value"]


# Each gives the same values in other memory.
NATIVE_LAYOUTS = {
    "C": np.copy,
    "Fortran": lambda x: x.copy(order="F"),
    "rolled axes": lambda x: np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0),
    "last column cut": lambda x: np.concatenate([x, x[..., :1]], -1)[..., :-1],
    "every other row": lambda x: strided(x, [2] + [1] * (x.ndim - 1)),
    "stepped": lambda x: strided(x, [2] * (x.ndim - 1) + [3]),
    "reversed": lambda x: strided(x, [-1] * x.ndim),
    "reversed rows": lambda x: strided(x, [1] * (x.ndim - 1) + [-1]),
    "read-only": _read_only,
}
LAYOUTS = NATIVE_LAYOUTS | {
    "unaligned": lambda x: at_byte_offset(x, 1),
    "record field": _record_field,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
}
WRITABLE_LAYOUTS = {name: layout for name, layout in LAYOUTS.items() if name != "read-only"}


def rearranged(args, layout):
    return [layout(arg) if isinstance(arg, np.ndarray) and arg.ndim else arg for arg in args]
