# The entry of binary_cross_entropy and binary_cross_entropy_and_grad.

cdef extern from "ops/operations.h" namespace "softmax_c" nogil:
    const Slot kTarget "softmax_c::BinaryCrossEntropyParameters::kTarget"
    const Slot kPosWeight "softmax_c::BinaryCrossEntropyParameters::kPosWeight"
    const Slot kElementWeight "softmax_c::BinaryCrossEntropyParameters::kSampleWeight"
    const Slot kLosses "softmax_c::BinaryCrossEntropyParameters::kLosses"

    cdef struct BinaryCrossEntropyParameters:
        int weight_exponent
        Unbounded divisor, sum

    Operation[BinaryCrossEntropyParameters] kBinaryCrossEntropy


cdef int put_binary_target(CallBuilder* call, target, bint rows_apart) except -1:
    cdef SurveyParameters found
    x, values = call.get(kInput), as_real(target, "target")
    if not cnp.PyArray_SAMESHAPE(values, x):
        raise loss_errors.binary_target_has_wrong_shape((<object>values).shape, (<object>x).shape)
    call.put(kTarget, values)
    if element_type(values) == kBool:
        return 0
    # 1 - target needs all of a float64's digits, unless it is 0 or 1.
    cdef bint is_wider = element_type(values) == kFloat64 and call.compute_type == kFloat32
    if not survey(&found, values, is_wider and not rows_apart, 0) or found.largest > 1:
        raise loss_errors.bad_binary_target(values)
    if is_wider and (rows_apart or not found.is_binary):
        call.compute_type = kFloat64
    return 0


cdef int put_binary_weights(
    CallBuilder* call, Slot slot, SurveyParameters* found, value, str name, bint with_total
) except -1:
    x = call.get(kInput)
    cdef Index size = element_count(x)
    found.largest, found.least_positive, found.total = 1, 1, Unbounded(size)
    if value is not None:
        weights = as_real(value, name)
        survey_weights(found, weights, name, size if with_total else 0)
        check_broadcasts(weights, name, x.ndim, x.shape, "the logits")
        call.put(slot, weights)
    return 0


def binary_cross_entropy(
    logits, target, reduction, pos_weight, sample_weight, bint with_gradient, out, /
):
    cdef CallBuilder call
    cdef BinaryCrossEntropyParameters parameters
    cdef SurveyParameters positive, samples
    cdef Reduction chosen = reduction_of(reduction)
    cdef int largest_exponent
    x = as_operand(logits, "logits")
    dtype = result_dtype(x, None)
    call.begin(x, EVERY_AXIS, compute_type_for(x, dtype))
    put_binary_target(&call, target, keeps_rows_apart(chosen, with_gradient))
    put_binary_weights(&call, kPosWeight, &positive, pos_weight, "pos_weight", False)
    put_binary_weights(
        &call, kElementWeight, &samples, sample_weight, "sample_weight", chosen == kMean
    )
    if binary_weights_need_float64(&call, &positive, &samples, chosen == kMean):
        call.compute_type = kFloat64

    parameters.divisor = samples.total if chosen == kMean else Unbounded(1)
    parameters.sum = Unbounded(0)
    parameters.weight_exponent = 0
    if chosen == kMean and sample_weight is not None:
        # The weights of a mean are relative. The largest becomes at least 1; in float64 2^100, so
        # that the small ones stay normal as far as they can matter.
        largest_exponent = 0 if call.compute_type == kFloat32 else 100
        parameters.weight_exponent = exponent_above(samples.largest) - 1 - largest_exponent

    if with_gradient:
        call.put_output(out, dtype, kTarget)
    if chosen == kNoReduction:
        call.put(kLosses, new_like(x, loss_dtype(dtype)))
    call.run(kBinaryCrossEntropy.bind(&parameters))
    if chosen == kNoReduction:
        loss = unwrap(call.get(kLosses))
    else:
        loss = reduced_loss(parameters.sum, parameters.divisor, dtype)
    return (loss, call.deliver(out)) if with_gradient else loss
