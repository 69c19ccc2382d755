# The entries for the cross-entropy of a Dask array. A chunk gives its part of each row's loss, or
# its sums: an array of the summed loss and the mean's divisor, each as a fraction and an exponent.

from libc.math cimport isfinite

cdef extern from "ops/operations.h" namespace "softmax_c" nogil:
    cdef struct ChunkLossParameters:
        CrossEntropyParameters* loss
        StoredTotals totals
        int64_t first_class

    Operation[ChunkLossParameters] kChunkCrossEntropy

    cdef cppclass UnboundedSum:
        void add(Unbounded term)
        Unbounded total()


cdef object pack_loss_sums(Unbounded loss, Unbounded divisor, int ndim):
    sums = np.array([loss.fraction(), loss.exponent(), divisor.fraction(), divisor.exponent()])
    return sums.reshape((4,) + (1,) * ndim)


cdef (Unbounded, Unbounded) total_of_loss_sums(list parts):
    cdef UnboundedSum loss, divisor
    for part in parts:
        sums = part.ravel().tolist()
        loss.add(Unbounded(<double>sums[0], int(sums[1])))
        divisor.add(Unbounded(<double>sums[2], int(sums[3])))
    return loss.total(), divisor.total()


def chunk_loss_totals(int axis, double temperature, dtype, logits, where, /):
    """chunk_totals(), and in a fourth field the number of classes that take part."""
    cdef CallBuilder call
    cdef cnp.npy_intp sizes[64]
    put_logits(&call, logits, where, "logits", "the logits")
    cdef Shape shape = copy_shape(call.get(kInput), axis, sizes)
    mask = call.get(kMask) if call.has(kMask) else None
    totals = chunk_totals(call.get(kInput), mask, axis, temperature, dtype)[[0, 1, 2, 0]]
    live_classes = sizes[axis] if mask is None else count_live_classes(mask, shape, False)
    totals[3].squeeze(axis)[...] = live_classes
    return totals


def chunk_cross_entropy(
    options, logits, target, class_weight, sample_weight, where, totals, start, /
):
    """`options` is a softmax_c._dask.loss.Options.

    If rows are split, `totals` are the chunk_loss_totals() of the whole rows, and `start` holds the
    chunk's first class. `class_weight` is always the whole vector.
    """
    cdef CallBuilder call
    cdef ChunkLossParameters chunk
    cdef cnp.npy_intp sizes[64]
    put_logits(&call, logits, where, "logits", "the logits")
    x, checked_target = call.get(kInput), as_real(target, "target")
    cdef int axis = check_axis(options.axis, x.ndim)
    cdef Index first = 0 if start is None else start[0]
    cdef bint labels_given = checked_target.ndim < x.ndim
    own_classes = slice(first, first + x.shape[axis])

    cdef Shape shape = copy_shape(x, axis, sizes)
    # Labels count the classes of the whole row, but a distribution is cut as the logits are.
    if labels_given:
        sizes[axis] = options.classes
    elif class_weight is not None:
        class_weight = class_weight[own_classes]
    cdef Objective objective = objective_for(shape, checked_target)
    objective.set_options(
        options.reduction, options.temperature, options.ignore_index, options.smoothing
    )
    if totals is None:
        live_classes = objective.count_live(&call, shape)
    else:
        live_classes = np.array(totals[3].squeeze(axis), FLOAT64)
    objective.set_weights(shape, class_weight, sample_weight, live_classes)
    objective.check_target(objective.reduction == kNoReduction)
    fit_range(objective)
    objective.put(&call, options.dtype, objective.target, objective.sample_weight)

    cdef BoundOperation operation = kCrossEntropy.bind(&objective.parameters)
    if totals is not None:
        operation = kChunkCrossEntropy.bind(&chunk)
        chunk.loss, chunk.first_class = &objective.parameters, first if labels_given else 0
        chunk.loss.labels.classes = options.classes
        chunk.totals = put_totals(&call, kTotals, totals)
        if class_weight is not None and labels_given:
            call.put(kClassWeight, objective.class_weight[own_classes])

    if objective.reduction == kNoReduction:
        losses = new_fields_for_rows(x, call.axes, 1, FLOAT64)
        call.put(kRowResult, losses[0])
        call.run(operation)
        return losses
    call.run(operation)
    divisor = objective.parameters.divisor if first == 0 else Unbounded(0)
    return pack_loss_sums(objective.parameters.sum, divisor, x.ndim)


def chunk_divisor(tuple rows, labels, Index classes, class_weight, sample_weight, ignored, /):
    """The sums of rows of this shape, with only the divisor. It needs no logits.

    Without `labels` the rows count as those of a distribution do: by their sample weights alone.
    """
    cdef cnp.ndarray sizes = np.array((*rows, classes), np.intp)
    cdef Shape shape = Shape(len(rows) + 1, <cnp.npy_intp*>sizes.data, len(rows))
    target = np.broadcast_to(False, sizes) if labels is None else as_target(labels, shape)
    cdef Objective objective = objective_for(shape, target)
    objective.set_options("mean", 1.0, ignored, 0.0)
    objective.set_weights(shape, class_weight, sample_weight, None)
    if labels is not None:
        objective.check_labels()
    return pack_loss_sums(Unbounded(0), objective.parameters.divisor, len(rows))


def add_loss_sums(list parts, /):
    loss, divisor = total_of_loss_sums(parts)
    return pack_loss_sums(loss, divisor, parts[0].ndim - 1)


def finish_loss_sums(reduction, cnp.dtype dtype, list parts, /):
    """The summed or averaged loss."""
    loss, divisor = total_of_loss_sums(parts)
    return reduced_loss(loss, divisor if reduction_of(reduction) == kMean else Unbounded(1), dtype)


def add_row_losses(list parts, /):
    """The sum of arrays of one shape, with the roundings of its steps compensated."""
    cdef cnp.ndarray stacked = np.array(parts, FLOAT64, order="C")
    cdef cnp.ndarray result = np.empty((<object>stacked).shape[1:])
    cdef Index size = element_count(result)
    cdef double total, lost, term, next_total
    for row in range(size):
        total = lost = 0
        for part in range(stacked.shape[0]):
            term = (<double*>stacked.data)[part * size + row]
            next_total = total + term
            lost += (max(total, term) - next_total) + min(total, term)  # no term is negative
            total = next_total
        (<double*>result.data)[row] = total + lost if isfinite(total) else total
    return result
