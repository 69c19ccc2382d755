# The range of the losses' weights. Those that float64 cannot apply are refused, those that float32
# cannot apply make the call compute in float64, and the kernels are told by which powers of two to
# rescale them. Single rows that leave the range all the same are the job of range.h.

from libc.math cimport frexp

# The gain of a loss is the most by which weights and temperature multiply a probability. Beyond
# these, a term that underflowed could matter: see kTop and kBoost in math/exp.h.
cdef double MOST_GAIN = 1e60, MOST_FLOAT32_GAIN = 2.0 ** 60, MOST_BINARY_FLOAT32_GAIN = 2.0 ** 40
# Values between this and its inverse are normal numbers in float32, with room for a factor.
cdef double FLOAT32_RANGE = 2.0 ** 100
# The least factor that float32 can apply to a boosted subnormal target.
cdef double LEAST_FLOAT32_FACTOR = 2.0 ** -40


cdef inline int exponent_above(double value) noexcept:
    """The least n with value < 2^n."""
    cdef int exponent
    frexp(value, &exponent)
    return exponent


cdef inline bint distribution_needs_float64(
    cnp.ndarray target, double least_positive, bint rows_apart
) noexcept:
    """Rounding a float64 target to float32 is harmless for most values. But if the values chose
    the compute type, a row's bits would depend on the other rows."""
    return element_type(target) == kFloat64 and (rows_apart or least_positive < 1 / FLOAT32_RANGE)


cdef int fit_range(Objective objective) except -1:
    cdef CrossEntropyParameters* parameters = &objective.parameters
    if objective.counts_rows_equally() and not objective.spreads():  # the gain is 1 / temperature
        if parameters.temperature * MOST_FLOAT32_GAIN < 1:
            objective.least_compute_type = kFloat64
        return 0
    cdef double largest = objective.largest_class_weight, least = objective.least_class_weight
    cdef double most_mass = 1 if objective.kind == kLabels else max(1, parameters.labels.classes)
    cdef Unbounded weight = Unbounded(largest) * Unbounded(objective.largest_target)
    weight = weight * Unbounded(most_mass)
    if objective.reduction != kMean:
        weight = weight * Unbounded(objective.largest_sample_weight)
    elif parameters.divisor.is_zero():
        weight = Unbounded(0)
    elif objective.kind == kLabels and objective.spreads():
        weight = weight * Unbounded(objective.largest_sample_weight) / parameters.divisor
    elif objective.kind == kLabels:
        weight = Unbounded(1)  # a row's weight is at most the mean's divisor
    cdef double gain = (weight / Unbounded(min(parameters.temperature, 1.0))).rounded()
    if not gain <= MOST_GAIN:
        factors = "sample_weight, class_weight, the target and 1 / temperature"
        raise loss_errors.weights_too_large(factors, gain, MOST_GAIN)
    if gain > MOST_FLOAT32_GAIN:
        objective.least_compute_type = kFloat64
    if not objective.spreads():
        return 0
    if objective.kind == kSoft:
        parameters.target_exponent = (
            exponent_above(objective.largest_target) + exponent_above(most_mass)
        )
    if (
        not 1 / FLOAT32_RANGE <= min(least, largest) <= largest <= FLOAT32_RANGE
        or least < largest * objective.largest_target * most_mass * LEAST_FLOAT32_FACTOR
        or 0 < parameters.smoothing < 1 / FLOAT32_RANGE
    ):
        objective.least_compute_type = kFloat64
    return 0


cdef bint binary_weights_need_float64(
    CallBuilder* call, const SurveyParameters* positive, const SurveyParameters* samples,
    bint is_mean,
) except -1:
    """Also raises for weights that even float64 cannot apply."""
    cdef double gain = max(1.0, positive.largest) * (1 if is_mean else samples.largest)
    if max(gain, positive.largest) > MOST_GAIN:
        factors = "sample_weight and pos_weight"
        raise loss_errors.weights_too_large(factors, max(gain, positive.largest), MOST_GAIN)
    if positive.least_positive < 1 / MOST_GAIN:
        raise loss_errors.pos_weight_too_small(positive.least_positive, MOST_GAIN)
    if max(gain, positive.largest) > MOST_BINARY_FLOAT32_GAIN:
        return True
    if positive.least_positive < LEAST_FLOAT32_FACTOR:
        return True
    if is_mean and samples.largest > samples.least_positive * FLOAT32_RANGE:
        return True
    # Only a float64 weight can be lost to the conversion.
    return (
        (samples.least_positive < 1 / FLOAT32_RANGE or samples.largest > FLOAT32_RANGE)
        and element_type(call.get(kElementWeight)) == kFloat64
    )
