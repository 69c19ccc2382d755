# The entry of cross_entropy and cross_entropy_and_grad.

cimport cython

cdef extern from "ops/operations.h" namespace "softmax_c" nogil:
    const Slot kDistribution "softmax_c::CrossEntropyParameters::kDistribution"
    const Slot kClassWeight "softmax_c::CrossEntropyParameters::kClassWeight"
    const Slot kLabel "softmax_c::CrossEntropyParameters::kLabel"
    const Slot kRowWeight "softmax_c::CrossEntropyParameters::kSampleWeight"

    cdef struct RowsOfChunk:
        bint are_split
        int64_t classes, first_class
        ClassWeights class_weights

    cdef struct CrossEntropyParameters:
        double temperature, smoothing
        IgnoreIndex ignore_index
        int target_exponent, class_exponent
        RowsOfChunk chunk
        Unbounded divisor, sum
        ReducedLoss loss
        bint has_invalid_label

    Operation[CrossEntropyParameters] kCrossEntropy

# Beyond this gain, a term that underflowed in float32 could matter: see kTop in math/exp.h.
cdef double MOST_FLOAT32_GAIN = 2.0 ** 60


@cython.final
@cython.internal
@cython.no_gc
cdef class Objective:
    """All that a cross-entropy takes beside its logits, checked."""

    cdef CrossEntropyParameters parameters
    cdef Reduction reduction
    cdef cnp.ndarray target, class_weight, sample_weight
    cdef bint has_labels  # which a one-hot distribution may have been turned into
    cdef bint needs_float64  # whatever the logits' dtype
    cdef bint is_chunk  # of a Dask array, whose shapes have been checked
    cdef bint may_skip_rows  # whether a row can count for nothing
    # Whether check() may leave invalid labels for the kernel to notice, which saves a pass over
    # them. It clears this if it has checked them after all.
    cdef bint defers_labels

    # What check() finds on its way.
    cdef SurveyParameters class_weights, sample_weights
    cdef Index classes
    cdef double largest_target

    cdef int check(
        self, int ndim, const cnp.npy_intp* shape, int axis, target, reduction, temperature,
        class_weight, sample_weight, ignore_index, label_smoothing, bint with_gradient,
    ) except -1:
        """For logits of this shape."""
        cdef cnp.npy_intp rows[64]
        cdef Index row_count = 1
        for d in range(ndim - 1):
            rows[d] = shape[d + (d >= axis)]
            row_count *= rows[d]
        self.classes = shape[axis]
        self.reduction = reduction_of(reduction)
        self.parameters.temperature = check_temperature(temperature)
        self.parameters.smoothing = check_real(label_smoothing, "label_smoothing", 0, 1)
        self.target = as_real(target, "target")
        cdef bint labels_given = self.target.ndim < ndim
        if not self.is_chunk:
            labels_given = holds_labels(self.target.ndim, self.target.shape, ndim, shape, axis)
        self.parameters.ignore_index = ignore_index_of(ignore_index, labels_given)

        self.class_weights.largest = self.class_weights.least_positive = 1
        self.sample_weights.largest, self.sample_weights.total = 1, Unbounded(row_count)
        if sample_weight is not None:
            self.sample_weight = as_real(sample_weight, "sample_weight")
            survey_weights(
                &self.sample_weights, self.sample_weight, "sample_weight",
                row_count if self.reduction == kMean and not labels_given else 0,
            )
            whose = "the rows' losses"
            check_broadcasts(self.sample_weight, "sample_weight", ndim - 1, rows, whose)
        if class_weight is not None:
            self.class_weight = as_class_weight(&self.class_weights, class_weight, self.classes)

        self.has_labels, self.largest_target = labels_given, 1
        self.may_skip_rows = not (
            labels_given and ignore_index is None and class_weight is None and sample_weight is None
        )
        # Without classes no kernel runs, and a mean needs the labels' total weight beforehand.
        cdef bint needs_total = self.may_skip_rows and self.reduction == kMean
        self.defers_labels &= labels_given and self.classes > 0 and not needs_total
        if self.defers_labels:
            self.parameters.divisor = Unbounded(row_count)
        elif labels_given:
            self.check_labels()
        else:
            self.check_distribution(axis, keeps_rows_apart(self.reduction, with_gradient))
        if self.reduction != kMean:
            self.parameters.divisor = Unbounded(1)
        self.check_range(labels_given)
        if class_weight is not None and axis < ndim - 1:
            along_axis = (self.classes,) + (1,) * (ndim - 1 - axis)
            self.class_weight = self.class_weight.reshape(along_axis)
        return 0

    cdef ClassWeights class_weight_table(self) except *:
        # The labels will index it, and another thread may have reshaped it since its check.
        if self.class_weight.ndim == 0 or self.class_weight.shape[0] != self.classes:
            raise errors.changed_meanwhile()
        return ClassWeights(
            data=self.class_weight.data,
            step=self.class_weight.strides[0],
            type=element_type(self.class_weight),
        )

    cdef int check_labels(self) except -1:
        cdef ScanLabelsParameters scan
        cdef bint is_mean = self.reduction == kMean
        scan.classes, scan.ignore_index = self.classes, self.parameters.ignore_index
        scan.class_weights.data = NULL
        if is_mean and self.class_weight is not None:
            scan.class_weights = self.class_weight_table()
        scan_labels(&scan, self.target, self.sample_weight if is_mean else None)
        if is_mean:
            self.parameters.divisor = scan.total_weight
            self.sample_weights.largest = scan.largest_sample_weight
        return 0

    cdef int check_distribution(self, int axis, bint rows_apart) except -1:
        cdef FindLabelsParameters rows
        cdef SurveyParameters entries
        cdef bint is_float64 = element_type(self.target) == kFloat64
        cdef bint smooths = self.parameters.smoothing != 0
        self.parameters.divisor = self.sample_weights.total
        # Rounding a float64 target to float32 is harmless for most values. But if the values chose
        # the compute type, a row's bits would depend on the other rows.
        self.needs_float64 = is_float64 and rows_apart
        labels = find_labels(&rows, self.target, axis)
        if labels is None:
            survey_distribution(&entries, self.target)
            if not is_floating(element_type(self.target)):
                check_one_hot(self.target.sum(axis, FLOAT64))
            self.largest_target = max(1.0, entries.largest)
            self.needs_float64 |= is_float64 and entries.least_positive < 1 / FLOAT32_RANGE
        elif rows_apart and (smooths or self.class_weight is not None):
            pass  # as labels, these rows would get other bits than beside soft rows
        elif not (smooths and rows.has_zero_rows):  # zero rows must be smoothed too
            self.target, self.has_labels = labels, True
        return 0

    cdef int check_range(self, bint labels_given) except -1:
        """Refuses weights that float64 cannot apply, and decides whether float32 can."""
        cdef bint spreads = self.spreads()
        cdef double largest = self.class_weights.largest, least = self.class_weights.least_positive
        cdef double most_mass = 1 if labels_given else max(1, self.classes)
        cdef Unbounded weight = Unbounded(largest) * Unbounded(self.largest_target)
        weight = weight * Unbounded(most_mass)
        if self.reduction != kMean:
            weight = weight * Unbounded(self.sample_weights.largest)
        elif self.parameters.divisor.is_zero():
            weight = Unbounded(0)
        elif labels_given and spreads:
            weight = weight * Unbounded(self.sample_weights.largest) / self.parameters.divisor
        elif labels_given:
            weight = Unbounded(1)  # a row's weight is at most the mean's divisor
        self.needs_float64 |= gain_of(weight, self.parameters.temperature) > MOST_FLOAT32_GAIN
        if not spreads:
            return 0
        if not self.has_labels:
            self.parameters.target_exponent = (
                exponent_above(self.largest_target) + exponent_above(most_mass)
            )
        if self.class_weight is not None:
            self.parameters.class_exponent = max(-1000, exponent_above(largest))
        self.needs_float64 |= (
            not 1 / FLOAT32_RANGE <= min(least, largest) <= largest <= FLOAT32_RANGE
            or least < largest * self.largest_target * most_mass * LEAST_FLOAT32_FACTOR
            or 0 < self.parameters.smoothing < 1 / FLOAT32_RANGE
        )
        return 0

    cdef inline bint spreads(self) noexcept:
        """Whether a row's target puts shares on more classes than a label."""
        return self.parameters.smoothing != 0 or not self.has_labels

    cdef cnp.dtype put(
        self, CallBuilder* call, cnp.ndarray logits, int axis, cnp.ndarray target,
        cnp.ndarray sample_weight,
    ):
        """Begins a call on all rows, or on a block of them. Returns the results' dtype."""
        dtype = result_dtype(logits, None)
        call.begin(
            logits, <Axes>1 << axis,
            kFloat64 if self.needs_float64 else compute_type_for(logits, dtype),
        )
        call.put(kLabel if self.has_labels else kDistribution, target)
        call.put(kClassWeight, self.class_weight)
        call.put(kRowWeight, sample_weight)
        return dtype


def cross_entropy(
    logits, target, axis, reduction, temperature, class_weight, sample_weight, ignore_index,
    label_smoothing, where, bint with_gradient, out, /,
):
    cdef CallBuilder call
    cdef Objective objective = Objective.__new__(Objective)
    x = as_operand(logits, "logits")
    mask = check_where(where, x, "the logits")
    cdef int class_axis = check_axis(axis, x.ndim)
    objective.defers_labels = out is None  # an error must leave `out` as it was
    objective.check(
        x.ndim, x.shape, class_axis, target, reduction, temperature, class_weight,
        sample_weight, ignore_index, label_smoothing, with_gradient,
    )
    dtype = objective.put(&call, x, class_axis, objective.target, objective.sample_weight)
    call.put(kMask, mask)
    if with_gradient:
        call.put_output(out, dtype, kInput)
        # A gradient that a second pass goes over must not be written past the cache.
        call.output_is_cold &= mask is None and not objective.spreads()
    if objective.reduction == kNoReduction:
        call.put_row_result(kRowResult, dtype, False, 0)
    call.run(kCrossEntropy.bind(&objective.parameters))
    if objective.defers_labels and objective.parameters.has_invalid_label:
        objective.check_labels()  # finds the label and raises, unless a thread has changed it
    if objective.reduction == kNoReduction:
        loss = unwrap(call.get(kRowResult))
    else:
        loss = reduced_loss(&objective.parameters.loss, objective.parameters.divisor, dtype)
    return (loss, call.deliver(out)) if with_gradient else loss
