# The entries of softmax, log_softmax and logsumexp.

cdef extern from "ops/operations.h" namespace "softmax_c" nogil:
    Operation[TemperatureOnly] kSoftmax, kLogSoftmax, kLogsumexp, kSoftmaxAndLogsumexp


cdef object normalize(
    Operation[TemperatureOnly] operation, x, axis, temperature, where, dtype, out
):
    """Runs an operation whose result has the shape of x, and carries its mask."""
    cdef CallBuilder call
    cdef TemperatureOnly parameters
    cdef bint with_logsumexp = operation.index == kSoftmaxAndLogsumexp.index
    parameters.temperature = check_temperature(temperature)
    masked_x = put_logits(&call, x, where)
    chosen = choose_rows_and_dtype(&call, axis, dtype)
    cdef bint has_mask = masked_x is not None or (
        out is not None and not cnp.PyArray_CheckExact(out) and arrays.is_masked(out)
    )
    plain_out = masked.plain_out(out) if has_mask else out
    call.put_output(plain_out, chosen, kInput)
    if has_mask:
        result_mask = masked.mask_for_result(masked_x, out)
    if with_logsumexp:
        call.put_row_result(kRowResult, chosen, False, -INFINITY)
    call.run(operation.bind(&parameters))
    result = call.deliver(plain_out)
    if has_mask:
        result = masked.with_mask(result, result_mask, masked_x, out)
    if with_logsumexp:
        return result, unwrap(call.get(kRowResult))
    return result


def softmax(x, axis, temperature, where, dtype, out, /):
    return normalize(kSoftmax, x, axis, temperature, where, dtype, out)


def log_softmax(x, axis, temperature, where, dtype, out, /):
    return normalize(kLogSoftmax, x, axis, temperature, where, dtype, out)


def softmax_and_logsumexp(x, axis, temperature, where, dtype, out, /):
    return normalize(kSoftmaxAndLogsumexp, x, axis, temperature, where, dtype, out)


def logsumexp(x, axis, temperature, where, dtype, bint keepdims, /):
    cdef CallBuilder call
    cdef TemperatureOnly parameters
    parameters.temperature = check_temperature(temperature)
    put_logits(&call, x, where)
    chosen = choose_rows_and_dtype(&call, axis, dtype)
    result = call.put_row_result(kRowResult, chosen, keepdims, -INFINITY)
    call.run(kLogsumexp.bind(&parameters))
    return unwrap(result)
