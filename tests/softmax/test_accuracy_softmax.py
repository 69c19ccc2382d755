"""softmax, log_softmax and logsumexp keep their bounds at any length, spread and temperature."""

import numpy as np
import pytest
from bounds import check, check_softmax_family, expect
from inputs import KINDS, SHIFT_THRESHOLDS, SMALL_SWEEPS, SWEEPS, TEMPERATURES, hard_logits
from reference import ulp_errors

import softmax_c as sc

pytestmark = pytest.mark.usefixtures("isa")


def test_every_row_length(rng, dtype):
    for length in range(1, 301):
        check_softmax_family(hard_logits(rng, (19 if length <= 70 else 3, length), dtype))


def test_every_column_length(rng, dtype):
    for length in range(1, 301):
        check_softmax_family(hard_logits(rng, (length, 17 if length <= 40 else 2), dtype, 0), 0)


@pytest.mark.parametrize("axis", [0, 1])
def test_every_count_of_rows_around_a_tile(rng, dtype, axis):
    for rows in [*range(1, 70), 127, 128, 129, 255, 256, 257, 513]:
        check_softmax_family(hard_logits(rng, (rows, 3) if axis else (3, rows), dtype, axis), axis)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_row(rng, dtype, kind):
    for shape, axis in [((1000, 2), -1), *SMALL_SWEEPS.values()]:
        check_softmax_family(hard_logits(rng, shape, dtype, axis, kind), axis)


@pytest.mark.parametrize(
    ("shape", "axis", "kind"),
    [
        ((12, 1000), -1, None),
        ((12, 4099), -1, None),
        ((50_257,), 0, "language_model"),
        ((131_072,), 0, "flat_tail"),
        ((131_073,), 0, "barely_a_tail"),
        ((140_001,), 0, "near_threshold"),
        ((262_144,), 0, "flat_tail"),
        ((262_145,), 0, "barely_a_tail"),
        ((262_201,), 0, "near_threshold"),
        ((270_001,), 0, "ramp"),
        ((2048, 12), 0, None),
        ((2049, 17), 0, None),
        ((40_000, 2), 0, "flat_tail"),
    ],
)
def test_long_rows(rng, dtype, shape, axis, kind):
    check_softmax_family(hard_logits(rng, shape, dtype, axis, kind), axis)


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("edge", SHIFT_THRESHOLDS)
def test_segments_whose_maxima_straddle_a_threshold(dtype, sign, edge):
    ramp = sign * np.linspace(edge - 4, edge + 4, 6200)
    check_softmax_family(np.stack([ramp, ramp[::-1]], axis=1).astype(dtype), 0)


@pytest.mark.parametrize("spread", [1e-4, 1e-2, 1, 10, 100, 1e3, 1e6, 1e15, 1e30])
def test_spreads_and_offsets(rng, dtype, spread):
    offsets = np.r_[0, 1, 88, 255, 710, 1e4, 3e8, 1e20, np.subtract(SHIFT_THRESHOLDS, 1)][:, None]
    for length in (7, 100):
        x = rng.normal(0, spread, (2, len(offsets), length)) + np.stack([offsets, -offsets])
        check_softmax_family(x.astype(dtype))


@pytest.mark.parametrize("temperature", TEMPERATURES)
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_temperature(rng, dtype, name, temperature):
    for shape, axis in SMALL_SWEEPS.values():
        x = hard_logits(rng, shape, dtype, axis, temperature=temperature)
        check(name, x, axis, temperature=temperature)
    check(name, hard_logits(rng, (120, 9), dtype), temperature=temperature)


@pytest.mark.parametrize("sweep", SWEEPS)
def test_temperature_with_where(rng, dtype, sweep):
    shape, axis = SWEEPS[sweep]
    x = hard_logits(rng, shape, dtype, axis, "underflowing", temperature=0.3)
    where = rng.random(shape) < 0.7
    check("softmax", x, axis, temperature=0.3, where=where)
    check("log_softmax", x, axis, temperature=0.3, where=where)


@pytest.mark.parametrize("temperature", [1e-6, 1.0, 1e6])
def test_logits_that_are_themselves_subnormal(rng, dtype, temperature):
    x = (rng.integers(-999, 999, (20, 70)) * np.finfo(dtype).smallest_subnormal).astype(dtype)
    for axis in (0, 1):
        check("softmax", x, axis, temperature=temperature)
        check("log_softmax", x, axis, temperature=temperature)
        check("logsumexp", x, axis)


def test_a_result_that_rounds_up_past_a_power_of_two(dtype):
    """That doubles its last rounding. These rows reach 5.1 ULP if a term meets two in the sum."""
    rows = [
        [0.083257295191288, -6.087326526641846, -5.455473899841309, -10.512072563171387,
         -7.690627574920654],
        [0.7794055938720703, -8.911540031433105, -4.808084964752197, -6.604638576507568,
         -4.090803623199463, -6.031107425689697],
    ]  # fmt: skip
    for row in rows:
        check_softmax_family(dtype(row))
        check_softmax_family(np.tile(dtype(row), (100, 1)))


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
def test_rows_bred_for_their_error(rng, name):
    """Random rows seldom have all their roundings in one direction. Selection finds those that do.

    For logsumexp, the rows start with a maximum that cancels half of its logarithm.
    """

    def errors_of(x):
        (wanted,) = expect(name, x)
        errors = ulp_errors(getattr(sc, name)(x), wanted.exact, wanted.scale)
        return errors.reshape(len(x), -1).max(axis=1)

    x = rng.normal(-7, 2, (1000, 5)).clip(max=-2)
    x[:, 0] = -np.exp(x[:, 1:]).sum(axis=1) / 2 if name == "logsumexp" else rng.uniform(-1, 1, 1000)
    x = x.astype(np.float32)
    for _ in range(40):
        parents = x[np.argsort(errors_of(x))[-50:]]
        x = np.repeat(parents, 20, axis=0)
        changes = rng.normal(size=len(x)) * 10 ** rng.uniform(-7, -1, len(x))
        x[np.arange(len(x)), rng.integers(5, size=len(x))] *= 1 + changes
        x[::20] = parents
    check(name, x)
