"""What follows a softmax: draws, their filters, the top k, entropy and KL divergence."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch

import softmax_c as sc

from . import cases, jax_lines, numpy_lines, torch_lines
from .cases import Case, Names, case
from .cells import Settings, Shape, logits
from .results import Row

SHAPES = ("6", "64x18", "100000x10", "256x1000", "50257", "50257:language-model", "150000")
PARTICLES = "10000"  # Resampling draws as many times as there are entries.
MOST_ROWS_FOR_SIZE = 1000  # `rng.choice` needs a Python loop over the rows.


def _draw(options: str, numpy_forms: Sequence[str] = (), torch_forms: Sequence[str] = ()) -> Case:
    """The forms are further ways to draw, beside each library's `sample`."""
    return case(
        f"sc.sample(x, {options}, rng=rng)",
        NumPy=[f"lines.sample(x, {options}, rng=rng)", *numpy_forms],
        PyTorch=[f"torch_lines.sample(x, {options})", *torch_forms],
        JAX=f"jax_lines.sample(x, rng.random(rows, np.float32), {options}).block_until_ready()",
    )


def _many_draws(size: int) -> Case:
    return case(
        f"sc.sample(x, size={size}, rng=rng)",
        baseline=f"lines.choice(sc.softmax(x), {size}, rng)",
        NumPy=f"lines.choice(lines.softmax(x), {size}, rng)",
        PyTorch=f"torch_lines.choice(x, {size})",
    )


def _mask(option: str) -> Case:
    by_argsort = {"NumPy's argsort": f"lines.sampling_mask_by_argsort(x, {option})"}
    return case(
        f"sc.sampling_mask(x, {option})",
        baseline=f"sc.sample(x, {option}, rng=rng)",
        NumPy=f"lines.sampling_mask(x, {option})",
        **(by_argsort if "top_p" in option else {}),
    )


def _likeliest(k: str) -> Case:
    return case(
        f"sc.top_k(x, {k})",
        NumPy=f"lines.top_k(x, {k})",
        PyTorch=f"torch_lines.top_k(x, {k})",
        JAX=f"jax_lines.awaited(jax_lines.top_k(x, {k}))",
    )


def _measure_of_rows(function: str, arguments: str) -> Case:
    return case(
        f"sc.{function}({arguments})",
        NumPy=f"lines.{function}({arguments})",
        PyTorch=[f"torch_lines.{function}({arguments})", f"compiled_{function}({arguments})"],
        JAX=f"jax_lines.{function}({arguments}).block_until_ready()",
    )


CASES = [
    _draw("temperature=0.8", torch_forms=["torch.multinomial(torch.softmax(x / 0.8, -1), 1)"]),
    _draw("temperature=0.8, top_k=k"),
    _draw(
        "temperature=0.8, top_p=0.9",
        ["lines.sample_by_argsort(x, temperature=0.8, top_p=0.9, rng=rng)"],
    ),
    *map(_mask, ("top_k=k", "top_p=0.9", "min_p=0.05")),
    _likeliest("1"),
    _likeliest("5"),
    _measure_of_rows("entropy", "x"),
    _measure_of_rows("kl_divergence", "x, y"),
]


def _names(shape: str, dtype: str, contender: str) -> Names:
    x = logits(shape, dtype)
    y = x + np.random.default_rng(1).standard_normal(x.shape, x.dtype)
    names: Names = {"sc": sc, "np": np, "rng": np.random.default_rng(2), "lines": numpy_lines}
    names |= {"rows": x.shape[:-1], "k": min(50, x.shape[-1] // 2)}
    if contender == "JAX":
        as_array = jax_lines.jnp.asarray
        return names | {"x": as_array(x), "y": as_array(y), "jax_lines": jax_lines}
    if contender == "PyTorch":
        torch.compiler.reset()  # Or it would stop compiling after a few shapes.
        for function in torch_lines.entropy, torch_lines.kl_divergence:
            names[f"compiled_{function.__name__}"] = torch.compile(function, dynamic=False)
        names |= {"torch": torch, "torch_lines": torch_lines}
        return names | {"x": torch.tensor(x), "y": torch.tensor(y)}
    return names | {"x": x, "y": y}


def sampling(settings: Settings) -> Iterator[Row]:
    torch.manual_seed(0)
    for shape in settings.shapes or SHAPES:
        yield from cases.measure(CASES, shape, _names, settings)
    for shape in settings.shapes or (*SHAPES, PARTICLES):
        if math.prod(Shape.parse(shape).lengths[:-1]) <= MOST_ROWS_FOR_SIZE:
            yield from cases.measure(map(_many_draws, (4, 10_000)), shape, _names, settings)
