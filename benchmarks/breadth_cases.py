"""The calls of the breadth section.

A new function or option belongs here from the day that it is added. breadth.py defines the names
in the statements. Each peer starts from the same input as we do, so a conversion that it needs is
timed; only the step from an ndarray to a tensor is free.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from .cases import Case, case

# The float arrays that the plain calls take, but not the leaf that `with_grad` takes last.
FLOAT_INPUTS = re.compile(r"\b(x|y|grad|probs|log_probs|binary|features|coef|\w+_leaf(?!\)$))\b")
MASKED = {"PyTorch": "torch.where(mask, x, -inf)", "NumPy": "np.where(mask, x, -inf)"}
# With -inf, the usual lines for entropy and KL divergence would give NaN.
HIDDEN = {"PyTorch": "torch.where(mask, x, -1e4)", "NumPy": "np.where(mask, x, -1e4)"}


def _in_half_precision(plain: Case, dtype: str) -> Case:
    """The peers convert to float32 and back. PyTorch also runs on the half-precision tensor."""

    def through_float32(peer: str, form: str) -> str:
        widened = FLOAT_INPUTS.sub(
            r"\1.float()" if peer == "PyTorch" else r"\1.astype(np.float32)", form
        )
        stays_wide = plain.function in ("sample", "top_k", "entropy", "kl_divergence")
        return widened if stays_wide else f"narrowed({widened}, x.dtype)"

    peers = {
        peer: [through_float32(peer, form) for form in forms] for peer, forms in plain.peers.items()
    }
    # Running sums in half precision are no way to draw from the distribution.
    native = [] if plain.function == "sample" else plain.peers["PyTorch"]
    peers["PyTorch"] += native
    return replace(plain, dtype=dtype, peers=peers, baseline="", inexact=native)


def _family(plain: Case, *variants: Case) -> Iterator[Case]:
    """A function's plain call in each float dtype, then its variants.

    Without a baseline of its own, the first is set against `softmax`, and the others against it.
    """
    yield replace(plain, baseline=plain.baseline or "sc.softmax(x)")
    in_half_precision = [_in_half_precision(plain, dtype) for dtype in ("float16", "bfloat16")]
    for variant in (replace(plain, dtype="float64"), *in_half_precision, *variants):
        if variant.baseline:
            yield variant
        else:
            yield replace(variant, baseline=plain.call, baseline_dtype="float32")


def _on(plain: Case, call: str, **inputs: str) -> Case:
    """A variant for which each peer makes its plain call, on another expression than `x`.

    `inputs` gives that expression for PyTorch, and for NumPy and SciPy together. In it and in the
    plain forms, `x` also stands for `x_leaf`.
    """

    def substituted(peer: str, form: str) -> str:
        expression = inputs["PyTorch" if peer == "PyTorch" else "NumPy"]
        return re.sub(
            r"\bx(_leaf)?\b", lambda found: re.sub(r"\bx\b", found[0], expression), form, count=1
        )

    forms = {peer: [substituted(peer, f) for f in forms] for peer, forms in plain.peers.items()}
    return Case(call, forms)


def _with(plain: Case, option: str) -> str:
    return f"{plain.call.removesuffix(')')}, {option})"


def _tempered(plain: Case, temperature: str = "2") -> Case:
    divided = (
        f"(x / float({temperature}))" if temperature.isidentifier() else f"(x / {temperature})"
    )
    call = _with(plain, f"temperature={temperature}")
    return _on(plain, call, PyTorch=divided, NumPy=divided)


def _masked(plain: Case) -> Case:
    return _on(plain, _with(plain, "where=mask"), **MASKED)


def _widened(plain: Case) -> Case:
    call = _with(plain, "dtype=np.float64")
    return _on(plain, call, PyTorch="x.double()", NumPy="x.astype(np.float64)")


def _of_masked_array(plain: Case, **inputs: str) -> Case:
    return _on(plain, plain.call.replace("(x", "(masked_array"), **(inputs or MASKED))


def _of_bfloat16_tensor(plain: Case) -> Case:
    call, widened = plain.call.replace("(x", "(bfloat16_tensor"), "bfloat16_tensor.float()"
    return _on(plain, call, PyTorch=widened, NumPy=f"{widened}.numpy()")


def _of_integers(plain: Case, name: str) -> Case:
    call = plain.call.replace("(x", f"({name}")
    return _on(plain, call, PyTorch=f"{name}.double()", NumPy=f"{name}.astype(np.float64)")


def _into_out(plain: Case, torch_form: str | None = None) -> Case:
    peers = {**plain.peers, "PyTorch": [torch_form]} if torch_form else plain.peers
    return Case(_with(plain, "out=out"), peers)


def _lazily(call: str, lazy_form: str) -> Case:
    """A call on Dask arrays, beside NumPy's lines on the same. Both give a tuple, or neither."""
    template = "dask.compute(*{})" if re.search(r"_and_|top_k\(", call) else "{}.compute()"
    return case(template.format(call), NumPy=template.format(lazy_form))


def _on_dask(plain: Case, numpy_form: str | None = None) -> Iterator[Case]:
    """Four chunks, of whole rows or of parts of rows."""
    form = numpy_form or plain.peers["NumPy"][0]
    whole, split = (
        _lazily(plain.call.replace("(x", f"({name}"), re.sub(r"\bx\b", name, form))
        for name in ("dask_whole_rows", "dask_split_rows")
    )
    yield whole
    yield replace(split, baseline=whole.call)


def _row_function(name: str, module: str = "sc") -> Case:
    return case(
        f"{module}.{name}(x)" if module == "sc" else f"{module}.{name}(x, -1)",
        PyTorch=f"torch.{name}(x, -1)",
        SciPy=f"scipy_special.{name}(x, -1)",
        NumPy=f"lines.{name}(x)",
    )


def _softmax() -> Iterator[Case]:
    plain = _row_function("softmax")

    def of(name: str, array: str, tensor: str | None = None) -> Case:
        tensor = tensor or f"torch.from_numpy({array})"
        return _on(plain, f"sc.softmax({name})", PyTorch=tensor, NumPy=array)

    filled = of("masked_array", "masked_array.filled(-inf)")
    with_mask = {
        peer: [f"np.ma.array(np.asarray({form}), mask=masked_array.mask.copy())" for form in forms]
        for peer, forms in filled.peers.items()
    }
    from_half = case(
        "sc.softmax(x, dtype=np.float32)",
        PyTorch="torch.softmax(x, -1, torch.float32)",
        NumPy="lines.softmax(x.astype(np.float32))",
    )
    return _family(
        plain,
        *(_tempered(plain, temperature) for temperature in ("2.0", "2", "numpy_scalar")),
        _masked(plain),
        _into_out(plain, "torch.softmax(x, -1, out=out)"),
        case("sc.softmax(x, axis=0)", PyTorch="torch.softmax(x, 0)", NumPy="lines.softmax(x, 0)"),
        *(
            case(
                f"sc.softmax(x, axis={axis})",
                PyTorch="torch.softmax(x.view(-1), 0).view_as(x)",
                NumPy="lines.softmax(x, None)",
            )
            for axis in (None, (0, 1))
        ),
        _widened(plain),
        case(
            "sc.softmax(x, dtype=np.float16)",
            PyTorch="torch.softmax(x, -1).half()",
            NumPy="lines.softmax(x).astype(np.float16)",
        ),
        *(replace(from_half, dtype=dtype) for dtype in ("float16", "bfloat16")),
        *(_of_integers(plain, name) for name in ("integers", "int8s", "bools")),
        *(of(name, name, name) for name in ("fortran", "every_other_column")),
        of("tensor", "tensor.numpy()", "tensor"),
        _of_bfloat16_tensor(plain),
        of("pandas_frame", "pandas_frame.to_numpy()"),
        of("polars_frame", "polars_frame.to_numpy()"),
        of("arrow_column", "arrow_column.to_numpy()"),
        of("data_array", "data_array.values"),
        of("nested_lists", "np.array(nested_lists)"),
        replace(filled, peers=with_mask),
        *_on_dask(plain),
    )


def _log_softmax() -> Iterator[Case]:
    plain = _row_function("log_softmax")
    into_out = _into_out(plain, "torch.log_softmax(x, -1, out=out)")
    variants = _tempered(plain), _masked(plain), into_out, _widened(plain)
    return _family(plain, *variants, *_on_dask(plain))


def _logsumexp() -> Iterator[Case]:
    plain = _row_function("logsumexp")
    kept = case(
        "sc.logsumexp(x, keepdims=True)",
        PyTorch="torch.logsumexp(x, -1, True)",
        NumPy="lines.logsumexp(x)[:, None]",
    )
    variants = _tempered(plain), _masked(plain), _widened(plain), _of_integers(plain, "integers")
    return _family(plain, kept, *variants, *_on_dask(plain))


def _softmax_and_logsumexp() -> Iterator[Case]:
    plain = case(
        "sc.softmax_and_logsumexp(x)",
        PyTorch="torch_lines.softmax_and_logsumexp(x)",
        NumPy="lines.softmax_and_logsumexp(x)",
    )
    variants = _tempered(plain), _masked(plain), _into_out(plain), _widened(plain)
    return _family(plain, *variants, *_on_dask(plain))


# Other ways to give the same targets: the name, and class indices for PyTorch and NumPy.
TARGETS = (
    ("labels_int32", "labels_int32.long()", "labels_int32"),
    ("labels_uint8", "labels_uint8.long()", "labels_uint8"),
    ("labels_float", "labels_float.long()", "labels_float.astype(np.intp)"),
    ("labels_list", "torch.from_numpy(np.array(labels_list))", "np.array(labels_list)"),
    ("one_hot", "one_hot.argmax(-1)", "one_hot.argmax(-1)"),
    ("one_hot_float32", "one_hot_float32.argmax(-1)", "one_hot_float32.argmax(-1)"),
    ("one_hot_bool", "one_hot_bool.byte().argmax(-1)", "one_hot_bool.argmax(-1)"),
)


def _loss_case(function: str, arguments: str, torch_loss: str, numpy_form: str) -> Case:
    """For an `_and_grad` function, PyTorch's loss goes through autograd."""
    if function.endswith("_and_grad"):
        on_leaf = re.sub(r"\bx\b", "x_leaf", torch_loss)
        torch_loss = f"with_grad({on_leaf}, x_leaf)"
    return case(f"sc.{function}(x, {arguments})", PyTorch=torch_loss, NumPy=numpy_form)


def _cross_entropy(function: str) -> Iterator[Case]:
    fused = function.endswith("_and_grad")

    def loss(arguments: str, torch_loss: str, alone: str, both: str) -> Case:
        return _loss_case(function, arguments, torch_loss, both if fused else alone)

    def indexed(arguments: str, tensor: str, array: str) -> Case:
        forms = f"F.cross_entropy(x, {tensor})", f"lines.{function}(x, {array})"
        return _loss_case(function, arguments, *forms)

    def weighted(arguments: str, torch_loss: str, labels: str, weights: str) -> Case:
        alone = f"np.average(lines.row_losses(x, {labels}), weights={weights})"
        both = f"lines.weighted_loss_and_grad(x, {labels}, {weights})"
        return loss(arguments, torch_loss, alone, both)

    def distribution(arguments: str, torch_arguments: str, target: str) -> Case:
        alone = f"-np.vdot({target}, lines.log_softmax(x)) / len(x)"
        both = f"lines.soft_loss_and_grad(x, {target})"
        return loss(arguments, f"F.cross_entropy(x, {torch_arguments})", alone, both)

    plain = indexed("labels", "labels", "labels")
    variants = []
    for target in TARGETS:
        variant = indexed(*target)
        if target[0].startswith("one_hot"):  # A peer may also take it as a distribution.
            name = target[0]
            dense = distribution(name, f"{name}.float()", f"{name}.astype(np.float32, copy=False)")
            forms = {peer: [*variant.peers[peer], *dense.peers[peer]] for peer in dense.peers}
            variant = replace(variant, peers=forms)
        variants.append(variant)
    variants += [
        distribution("soft", "soft", "soft"),
        distribution(
            "labels, label_smoothing=0.1",
            "labels, label_smoothing=0.1",
            "lines.smoothed(labels, x, 0.1)",
        ),
        weighted(
            "padded_labels, ignore_index=-100",
            "F.cross_entropy(x, padded_labels)",
            "np.maximum(padded_labels, 0)",
            "(padded_labels >= 0).astype(np.float32)",
        ),
        weighted(
            "labels, class_weight=per_class",
            "F.cross_entropy(x, labels, per_class)",
            "labels",
            "per_class[labels]",
        ),
        weighted(
            "labels, sample_weight=per_row",
            "F.cross_entropy(x, labels, reduction='none') @ per_row / per_row.sum()",
            "labels",
            "per_row",
        ),
        weighted(
            "labels, where=real_rows",
            "F.cross_entropy(x, torch.where(real_rows[:, 0], labels, -100))",
            "labels",
            "real_rows[:, 0].astype(np.float32)",
        ),
        _masked(plain),
        _of_masked_array(plain),
        _widened(plain),
    ]
    # Dask has no take_along_axis.
    lazy_loss = "(lines.logsumexp(x) - (x * one_hot_bool).sum(-1)).mean()"
    if fused:
        variants += _on_dask(plain, f"({lazy_loss}, (lines.softmax(x) - one_hot_bool) / len(x))")
        tempered = _tempered(plain)
        # NumPy's lines give the gradient at x / 2, which is still to be divided.
        (form,) = tempered.peers["NumPy"]
        halved = {**tempered.peers, "NumPy": [f"(pair := {form})[0], pair[1] / 2"]}
        variants += [replace(tempered, peers=halved), _into_out(plain)]
        summed = "labels, reduction='sum'"
        by_row = "labels, reduction='none'"
        for arguments, form in [
            (summed, f"with_grad(F.cross_entropy(x_leaf, {summed}), x_leaf)"),
            (
                by_row,
                f"(rows := F.cross_entropy(x_leaf, {by_row})), with_grad(rows.sum(), x_leaf)[1]",
            ),
        ]:
            variants.append(case(f"sc.{function}(x, {arguments})", PyTorch=form))
        return _family(plain, *variants)

    for reduction, total in ("sum", ".sum()"), ("none", ""):
        arguments = f"labels, reduction={reduction!r}"
        forms = f"F.cross_entropy(x, {arguments})", f"lines.row_losses(x, labels){total}"
        variants.append(_loss_case(function, arguments, *forms))
    others = _tempered(plain), _of_bfloat16_tensor(plain), *_on_dask(plain, lazy_loss)
    return _family(plain, *variants, *others)


def _backward(function: str, result: str) -> Iterator[Case]:
    def backward(arguments: str, tensors: str, arrays: str) -> Case:
        return case(
            f"sc.{function}(grad, {arguments})",
            # The kernel that autograd calls, without autograd's own cost.
            PyTorch=f"torch._{function}_data({tensors}, -1, grad.dtype)",
            NumPy=f"lines.{function}({arrays})",
        )

    plain = backward(result, f"grad, {result}", f"grad, {result}")
    out = "grad_input" if function == "softmax_backward" else "out"  # PyTorch's name for it.
    lazy = f"{function}(dask_grad, dask_{result})"
    return _family(
        replace(plain, baseline=f"np.multiply(grad, {result})"),
        _lazily(f"sc.{lazy}", f"lines.{lazy}"),
        backward(f"{result}, temperature=2", *[f"grad / 2, {result}"] * 2),
        backward(
            f"masked_{result}, where=mask",
            f"torch.where(mask, grad, 0), masked_{result}",
            f"np.where(mask, grad, 0), masked_{result}",
        ),
        _into_out(plain, f"torch._{function}_data(grad, {result}, -1, grad.dtype, {out}=out)"),
    )


def _elementwise(name: str, scipy_name: str, torch_name: str) -> Iterator[Case]:
    plain = case(
        f"sc.{name}(x)",
        PyTorch=f"{torch_name}(x)",
        SciPy=f"scipy_special.{scipy_name}(x)",
        NumPy=f"lines.{name}(x)",
    )
    into_out = _into_out(plain, f"{torch_name}(x, out=out)")
    yield from _family(plain, into_out, _of_integers(plain, "integers"), next(_on_dask(plain)))
    yield from _family(replace(plain, call=f"special.{scipy_name}(x)"))


def _binary_cross_entropy(function: str) -> Iterator[Case]:
    fused = function.endswith("_and_grad")
    torch_loss = "F.binary_cross_entropy_with_logits"

    def unweighted(target: str, tensor: str) -> Case:
        lines = f"lines.{function}(x, {target})"
        return _loss_case(function, target, f"{torch_loss}(x, {tensor})", lines)

    def by_torch(arguments: str, loss: str) -> Case:
        both = _loss_case(function, arguments, loss, "")
        return replace(both, peers={"PyTorch": both.peers["PyTorch"]})

    plain = unweighted("binary", "binary")
    variants = [
        unweighted("bools", "bools.float()"),
        unweighted("soft", "soft"),
        by_torch(
            "binary, where=mask",
            f"{torch_loss}(x, binary, mask.float(), reduction='sum') / mask.sum()",
        ),
        _loss_case(
            function,
            "binary, dtype=np.float64",
            f"{torch_loss}(x.double(), binary.double())",
            f"lines.{function}(x.astype(np.float64), binary)",
        ),
        next(_on_dask(plain)),
        by_torch(
            "binary, sample_weight=per_entry",
            f"{torch_loss}(x, binary, per_entry, reduction='sum') / per_entry.sum()",
        ),
        *(
            by_torch(arguments, f"{torch_loss}(x, {arguments})")
            for arguments in [
                "binary, pos_weight=per_class",
                "binary, reduction='sum'",
                *([] if fused else ["binary, reduction='none'"]),
            ]
        ),
    ]
    return _family(plain, *variants, *([_into_out(plain)] if fused else []))


# An option of the linear loss, and PyTorch's loss of the logits `x` with it.
LOSS_OPTIONS = {
    "reduction='none'": "F.cross_entropy(x, labels, reduction='none')",
    "temperature=2": "F.cross_entropy(x / 2, labels)",
    "class_weight=per_class": "F.cross_entropy(x, labels, per_class)",
    "sample_weight=per_row": (
        "F.cross_entropy(x, labels, reduction='none') @ per_row / per_row.sum()"
    ),
    "ignore_index=0": "F.cross_entropy(x, labels, ignore_index=0)",
    "label_smoothing=0.1": "F.cross_entropy(x, labels, label_smoothing=0.1)",
}


def _linear() -> Iterator[Case]:
    """The baseline is separate matrix products around our own loss."""

    def loss(features: str, coef: str, tensor: str | None) -> Case:
        scores = f"{features} @ {coef}.T"
        peers = {"NumPy": f"lines.cross_entropy({scores}, labels)"}
        if tensor:
            peers["PyTorch"] = f"F.cross_entropy(F.linear({tensor}, {coef}), labels)"
        call = f"sc.linear_cross_entropy({features}, {coef}, labels)"
        return case(call, f"sc.cross_entropy({scores}, labels)", **peers)

    def loss_and_grad(features: str, coef: str) -> Case:
        function, arguments = "linear_cross_entropy_and_grad", f"{features}, {coef}, labels"
        return case(
            f"sc.{function}({arguments})",
            f"lines.{function}({arguments}, sc.cross_entropy_and_grad)",
            NumPy=f"lines.{function}({arguments})",
        )

    lazy_loss = "(lines.logsumexp(z := dask_features @ coef.T) - (z * one_hot_bool).sum(-1)).mean()"
    lazy_grad = "(lines.softmax(z) - one_hot_bool).T @ dask_features / len(z)"

    plain = loss("features", "coef", "features")
    intercept = case(
        _with(plain, "intercept=per_class"),
        "sc.cross_entropy(features @ coef.T + per_class, labels)",
        PyTorch="F.cross_entropy(F.linear(features, coef, per_class), labels)",
        NumPy="lines.cross_entropy(features @ coef.T + per_class, labels)",
    )
    pixels = loss("pixels", "pixel_coef", "pixels.float()")
    options = [
        case(
            _with(plain, option),
            f"sc.cross_entropy(features @ coef.T, labels, {option})",
            PyTorch=form.replace("(x", "(F.linear(features, coef)"),
        )
        for option, form in LOSS_OPTIONS.items()
    ]
    lazy = _lazily(plain.call.replace("(features", "(dask_features"), lazy_loss)
    yield from _family(
        plain, intercept, *options, pixels, loss("sparse", "sparse_coef", None), lazy
    )

    plain = loss_and_grad("features", "coef")
    autograd = "with_grad(F.cross_entropy(F.linear(features, coef_leaf), labels), coef_leaf)"
    plain = replace(plain, peers={**plain.peers, "PyTorch": [autograd]})
    others = loss_and_grad("pixels", "pixel_coef"), loss_and_grad("sparse", "sparse_coef")
    lazy = _lazily(plain.call.replace("(features", "(dask_features"), f"({lazy_loss}, {lazy_grad})")
    yield from _family(plain, *others, lazy)


def _special() -> Iterator[Case]:
    def weighted(options: str, **peers: str) -> Case:
        call = f"special.logsumexp(x, -1, {options})"
        return case(call, SciPy=f"scipy_{call}", **peers)

    yield from _family(_row_function("softmax", "special"))
    yield from _family(_row_function("log_softmax", "special"))
    yield from _family(
        _row_function("logsumexp", "special"),
        weighted("keepdims=True", PyTorch="torch.logsumexp(x, -1, True)"),
        weighted("return_sign=True"),
        weighted(
            "b=0.5",
            PyTorch="torch.logsumexp(x, -1) + math.log(0.5)",
            NumPy="lines.logsumexp(x) + math.log(0.5)",
        ),
        *(
            weighted(
                f"b={b}",
                PyTorch=f"torch.logsumexp(x + {b}.log(), -1)",
                NumPy=f"lines.logsumexp(x + np.log({b}))",
            )
            for b in ("per_class", "per_entry")
        ),
        weighted("b=signed_weights, return_sign=True"),
        *_on_dask(
            case("special.logsumexp(x, -1, b=per_class)"), "lines.logsumexp(x + np.log(per_class))"
        ),
    )


def _sample() -> Iterator[Case]:
    def draw(options: str) -> Case:
        return case(
            f"sc.sample(x, {options}rng=rng)",
            PyTorch=f"torch_lines.sample(x, {options})",
            NumPy=f"lines.sample(x, {options}rng=rng)",
        )

    def mask(option: str) -> Case:
        return case(
            f"sc.sampling_mask(x, {option})",
            f"sc.sample(x, {option}, rng=rng)",
            NumPy=f"lines.sampling_mask(x, {option})",
        )

    plain, filters = draw(""), ("top_k=k", "top_p=0.9", "min_p=0.05")
    greedy = case("sc.sample(x, temperature=0)", PyTorch="x.argmax(-1)", NumPy="x.argmax(-1)")
    several = case("sc.sample(x, size=4, rng=rng)", PyTorch="torch_lines.choice(x, 4)")
    variants = _tempered(plain), _masked(plain), *(draw(f"{option}, ") for option in filters)
    lazy = next(_on_dask(plain, "x.map_blocks(lines.sample, rng=rng, drop_axis=1, dtype=np.intp)"))
    yield from _family(plain, *variants, greedy, several, _of_bfloat16_tensor(plain), lazy)

    yield from map(mask, filters)
    plain = mask("top_p=0.9")
    yield replace(plain, dtype="float64")
    yield replace(_masked(plain), baseline=plain.call)
    yield next(_on_dask(plain, "x.map_blocks(lines.sampling_mask, top_p=0.9, dtype=bool)"))


def _top_k() -> Iterator[Case]:
    plain = case("sc.top_k(x, k)", PyTorch="torch_lines.top_k(x, k)", NumPy="lines.top_k(x, k)")
    logarithms = case(_with(plain, "log=True"), PyTorch="torch.log_softmax(x, -1).topk(k)")
    lazy = next(_on_dask(plain, "(lines.softmax(x).topk(k), x.argtopk(k))"))
    return _family(plain, _tempered(plain), _masked(plain), _widened(plain), logarithms, lazy)


def _entropy() -> Iterator[Case]:
    plain = case("sc.entropy(x)", PyTorch="torch_lines.entropy(x)", NumPy="lines.entropy(x)")
    return _family(
        plain,
        _tempered(plain),
        _on(plain, _with(plain, "where=mask"), **HIDDEN),
        _of_masked_array(plain, **HIDDEN),
        _widened(plain),
        *(
            _on(plain, _with(plain, f"axis={axis}"), PyTorch="x.view(-1)", NumPy="x.ravel()")
            for axis in (None, (0, 1))
        ),
        *_on_dask(plain),
    )


def _kl_divergence() -> Iterator[Case]:
    def divergence(arguments: str, tensors: str, arrays: str | None = None) -> Case:
        return case(
            f"sc.kl_divergence({arguments})",
            PyTorch=f"torch_lines.kl_divergence({tensors})",
            NumPy=f"lines.kl_divergence({arrays or tensors})",
        )

    both_hidden = [f"{form}, {form.replace(' x,', ' y,')}" for form in HIDDEN.values()]
    widened = "x.double(), y.double()", "x.astype(np.float64), y.astype(np.float64)"
    plain = divergence("x, y", "x, y")
    return _family(
        plain,
        *_on_dask(plain),
        divergence("x, y, temperature=2", "x / 2, y / 2"),
        divergence("x, y, where=mask", *both_hidden),
        divergence("x, y, dtype=np.float64", *widened),
        divergence("x, y, axis=(0, 1)", "x.ravel(), y.ravel()"),
        *(divergence(arguments, arguments) for arguments in ("x, one_row", "one_row, y")),
    )


CASES = [
    *_softmax(),
    *_log_softmax(),
    *_logsumexp(),
    *_softmax_and_logsumexp(),
    *_cross_entropy("cross_entropy"),
    *_cross_entropy("cross_entropy_and_grad"),
    *_backward("softmax_backward", "probs"),
    *_backward("log_softmax_backward", "log_probs"),
    *_elementwise("sigmoid", "expit", "torch.sigmoid"),
    *_elementwise("log_sigmoid", "log_expit", "F.logsigmoid"),
    *_binary_cross_entropy("binary_cross_entropy"),
    *_binary_cross_entropy("binary_cross_entropy_and_grad"),
    *_linear(),
    *_special(),
    *_sample(),
    *_top_k(),
    *_entropy(),
    *_kl_divergence(),
]

# Programs that are written for SciPy often pass it a scalar or a few numbers.
FIXED_SIZE_CASES = [
    replace(case(f"special.{call}", SciPy=f"scipy_special.{call}"), dtype=dtype)
    for call, dtype in [
        ("expit(0.5)", "float64"),
        ("expit(float64_scalar)", "float64"),
        ("expit(float32_scalar)", "float32"),
        ("expit(three_values)", "float64"),
        ("expit(thirty_values)", "float64"),
        ("log_expit(0.5)", "float64"),
        ("log_expit(three_values)", "float64"),
        ("logsumexp([0.5, 1.5])", "float64"),
        ("softmax(three_values)", "float64"),
    ]
]
