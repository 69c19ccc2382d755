"""A million calls, failing ones among them, leave memory and reference counts as they were."""

import gc
import sys

import numpy as np
from child import linux_only, status
from inputs import ALL_FUNCTIONS, arguments, option_sets, plain_logits

import softmax_c as sc
from softmax_c import special

CALLS = 1_000_000


@linux_only
def test_a_million_calls(rng):
    x, out, mask = plain_logits(rng, (3, 5)), np.empty((3, 5)), np.arange(5) > 0
    single, labels, weights, cold = x.astype(np.float32), np.arange(3), np.ones(5), 0.25
    usual = [(name, arguments(name, rng, x)) for name in ALL_FUNCTIONS]
    good = [
        (getattr(sc, name), args, options)
        for name, args in usual
        for options in option_sets(name, rng, args)
    ]
    good += [
        (sc.sample, (single,), {"top_p": np.nextafter(1, 0)}),
        (sc.softmax, (x,), {"out": out, "where": mask, "temperature": cold}),
        (sc.softmax, (single.T, 0), {}),
        (sc.softmax, (labels,), {}),
        (sc.logsumexp, (single, None), {}),
        (sc.logsumexp, (x, (0, 1)), {"keepdims": True}),
        (sc.cross_entropy, (x, labels), {"class_weight": weights, "reduction": "none"}),
        (sc.cross_entropy_and_grad, (x, np.ones_like(x)), {"out": out}),
        (special.logsumexp, (x,), {"b": weights}),
        (special.expit, (single,), {}),
    ]
    bad = [
        *((getattr(sc, name), (x * 1j, *args[1:]), {}) for name, args in usual),
        (sc.sample, (x,), {"where": ~mask & mask}),
        (sc.top_k, (x, 6), {}),
        (sc.kl_divergence, (x, labels), {}),
        (sc.linear_cross_entropy_and_grad, (x, x, labels + 3), {}),
        (sc.softmax, (x, 2), {}),
        (sc.softmax, (x,), {"out": single}),
        (sc.softmax, (x,), {"where": weights}),
        (sc.log_softmax, (x,), {"temperature": -cold}),
        (sc.cross_entropy, (x, labels + 3), {}),
        (sc.cross_entropy_and_grad, (x, labels), {"class_weight": -weights, "out": out}),
        (sc.binary_cross_entropy, (x, x), {}),
    ]
    watched = [x, out, mask, single, labels, weights, cold, x.dtype, single.dtype, labels.dtype]
    given = [value for _, args, options in good + bad for value in (*args, *options.values())]
    watched += [value for value in given if isinstance(value, np.ndarray)]

    def measure_after(calls):
        rounds, failures = -(-calls // len(good + bad)), 0
        for _ in range(rounds):
            for function, args, options in good:
                function(*args, **options)
            for function, args, options in bad:
                try:
                    function(*args, **options)
                except (TypeError, ValueError):
                    failures += 1
        assert failures == rounds * len(bad)
        gc.collect()
        references = [sys.getrefcount(each) for each in watched]
        return references, sys.getrefcount(None), sys.getallocatedblocks(), int(status("VmRSS"))

    before, after = measure_after(CALLS // 20), measure_after(CALLS)
    assert after[0] == before[0]
    nones, blocks, kilobytes = np.subtract(after[1:], before[1:])
    # A leak in just one kind of call would grow by a block or a reference in every round.
    limit = CALLS // len(good + bad) // 3
    assert abs(nones) < limit  # Python's own caches refer to None too
    assert blocks < limit
    assert kilobytes < 512
