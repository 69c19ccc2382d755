# The entries of the sigmoids.

cdef extern from "ops/operations.h" namespace "softmax_c" nogil:
    Operation[NoParameters] kSigmoid, kLogSigmoid, kExponential


cdef object elementwise(Operation[NoParameters] operation, x, out):
    cdef CallBuilder call
    cdef NoParameters parameters
    logits = as_operand(x, "x")
    dtype = result_dtype(logits, None)
    call.begin(logits, EVERY_AXIS, compute_type_for(logits, dtype))
    call.put_output(out, dtype, kInput)
    call.run(operation.bind(&parameters))
    return call.deliver(out)


def sigmoid(x, out, /):
    return elementwise(kSigmoid, x, out)


def log_sigmoid(x, out, /):
    return elementwise(kLogSigmoid, x, out)


def exp(x, /):
    """The kernels' exp on its own, so that its error can be measured."""
    return elementwise(kExponential, x, None)
