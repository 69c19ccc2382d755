# The entry of cross_entropy and cross_entropy_and_grad.


def cross_entropy(
    logits, target, axis, reduction, temperature, class_weight, sample_weight, ignore_index,
    label_smoothing, where, bint with_gradient, out, /,
):
    cdef CallBuilder call
    x = as_operand(logits, "logits")
    mask = check_where(where, x, "the logits")
    cdef int class_axis = check_axis(axis, x.ndim)
    cdef cnp.npy_intp sizes[64]
    cdef Shape shape = copy_shape(x, class_axis, sizes)
    cdef Objective objective = objective_for(shape, as_target(target, shape))
    objective.set_options(reduction, temperature, ignore_index, label_smoothing)
    objective.set_weights(shape, class_weight, sample_weight)
    # An error must leave `out` as it was.
    if out is not None or not can_defer_labels(objective):
        objective.check_target(keeps_rows_apart(objective.reduction, with_gradient))
    fit_range(objective)

    dtype = objective.put(&call, x, objective.target, objective.sample_weight)
    call.put(kMask, mask)
    if mask is not None and objective.parameters.smoothing != 0:
        call.put(kLiveClasses, count_live_classes(mask, shape))
    if with_gradient:
        call.put_output(out, dtype, kInput)
        # A gradient that a second pass goes over must not be written past the cache.
        call.output_is_cold &= mask is None and not objective.spreads()
    if objective.reduction == kNoReduction:
        call.put_row_result(kRowResult, loss_dtype(dtype), False, 0)
    call.run(kCrossEntropy.bind(&objective.parameters))
    if objective.parameters.has_invalid_label and objective.kind == kLabels:
        objective.check_labels()  # finds the label and raises, unless a thread has changed it
    if objective.reduction == kNoReduction:
        loss = unwrap(call.get(kRowResult))
    else:
        loss = reduced_loss(objective.parameters.sum, objective.parameters.divisor, dtype)
    return (loss, call.deliver(out)) if with_gradient else loss


cdef inline bint can_defer_labels(Objective objective) noexcept:
    """Whether invalid labels may be left for the kernel to notice, which saves a pass over them.

    Without classes no kernel runs, and a mean needs the labels' total weight beforehand.
    """
    return objective.kind == kLabels and objective.parameters.labels.classes > 0 and (
        objective.reduction != kMean or objective.counts_rows_equally()
    )
