# The entries of entropy and kl_divergence.

cdef extern from "ops/operations.h" namespace "softmax_c" nogil:
    const Slot kOtherLogits "softmax_c::KlDivergenceParameters::kOther"

    cdef struct KlDivergenceParameters:
        double temperature

    Operation[TemperatureOnly] kEntropy
    Operation[KlDivergenceParameters] kKlDivergence


def entropy(x, axis, temperature, where, /):
    cdef CallBuilder call
    cdef TemperatureOnly parameters
    parameters.temperature = check_temperature(temperature)
    put_logits(&call, x, where)
    choose_rows_and_dtype(&call, check_axis(axis, call.get(kInput).ndim), None)
    result = call.put_row_result(kRowResult, compute_dtype(&call), False, 0)
    call.run(kEntropy.bind(&parameters))
    return unwrap(result)


def kl_divergence(x, y, axis, temperature, where, /):
    cdef CallBuilder call
    cdef KlDivergenceParameters parameters
    parameters.temperature = check_temperature(temperature)
    put_logits(&call, x, where)
    logits = call.get(kInput)
    choose_rows_and_dtype(&call, check_axis(axis, logits.ndim), None)
    other = unmask(&call, y, "y")
    check_broadcasts(other, "y", logits.ndim, logits.shape, "x")
    call.put(kOtherLogits, other)
    if compute_type_for(other, result_dtype(other, None)) == kFloat64:
        call.compute_type = kFloat64
    result = call.put_row_result(kRowResult, compute_dtype(&call), False, 0)
    call.run(kKlDivergence.bind(&parameters))
    return unwrap(result)
