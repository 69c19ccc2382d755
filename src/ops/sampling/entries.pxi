# The entries of sample and top_k.

from cpython.pyport cimport PY_SSIZE_T_MAX

from ._inputs import generators, sampling_errors

cdef extern from "ops/operations.h" namespace "softmax_c" nogil:
    const Index kNoColumn
    const Slot kUniform "softmax_c::SampleParameters::kUniform"
    const Slot kTopValues "softmax_c::TopKParameters::kValues"
    const Slot kTopColumns "softmax_c::TopKParameters::kColumns"

    cdef struct SampleParameters:
        double uniform, temperature, top_p, min_p
        Index top_k
        bint failed

    cdef struct TopKParameters:
        Index value_step, column_step, k
        double temperature
        bint log

    Operation[SampleParameters] kSample
    Operation[TopKParameters] kTopK

cdef object INTP = np.dtype(np.intp)


cdef int put_rows(CallBuilder* call, x, axis, where, dtype) except -1:
    """Puts the logits and their mask, and returns the one axis of their rows."""
    put_logits(call, x, where)
    logits = call.get(kInput)
    cdef int dim = check_axis(axis, logits.ndim)
    call.axes = <Axes>1 << dim
    call.compute_type = compute_type_for(logits, result_dtype(logits, dtype))
    return dim


cdef double check_top_p(top_p) except -1:
    cdef double fraction
    try:
        fraction = check_real(top_p, "top_p", 0, 1)
    except ValueError:  # whose advice includes 0
        raise sampling_errors.top_p_out_of_range(top_p) from None
    if fraction == 0:
        raise errors.keeps_nothing("top_p", top_p, "a real number in (0, 1]")
    return fraction


cdef int check_filters(SampleParameters* parameters, temperature, top_k, top_p, min_p) except -1:
    parameters.top_k = PY_SSIZE_T_MAX
    if top_k is not None:
        count = check_integer(top_k, "top_k")
        if count < 1:
            raise errors.keeps_nothing("top_k", top_k, "an integer of at least 1")
        parameters.top_k = min(count, PY_SSIZE_T_MAX)
    parameters.top_p = 1 if top_p is None else check_top_p(top_p)
    parameters.min_p = 0 if min_p is None else check_real(min_p, "min_p", 0, 1)
    if check_real(temperature, "temperature", 0, 1e30) == 0:
        parameters.temperature = parameters.top_k = 1  # argmax
    else:
        parameters.temperature = check_temperature(temperature)
    return 0


def sample(x, axis, temperature, where, top_k, top_p, min_p, rng, /):
    cdef CallBuilder call
    cdef SampleParameters parameters
    check_filters(&parameters, temperature, top_k, top_p, min_p)
    put_rows(&call, x, axis, where, None)
    # A greedy draw needs no number, but a generator of the caller's has to advance all the same.
    generator = None if rng is None and parameters.top_k == 1 else generators.as_generator(rng)
    drawn = call.put_row_result(kRowResult, INTP, False, kNoColumn)
    parameters.uniform = 0
    if generator is not None:
        if drawn.ndim:
            call.put(kUniform, as_operand(generator.random((<object>drawn).shape), "rng.random()"))
        else:
            parameters.uniform = generator.random()  # the same number, without an array
    parameters.failed = element_count(drawn) > 0  # stays set if the rows are empty
    call.run(kSample.bind(&parameters))
    if parameters.failed:
        raise errors.no_distribution(np.unravel_index(drawn.argmin(), (<object>drawn).shape))
    return unwrap(drawn)


cdef cnp.ndarray new_with_length(cnp.ndarray x, int dim, Index length, cnp.dtype dtype):
    """A result of x's shape, but for its length along `dim`."""
    cdef cnp.npy_intp shape[64]
    for d in range(x.ndim):
        shape[d] = length if d == dim else x.shape[d]
    Py_INCREF(dtype)
    return PyArray_Empty(x.ndim, shape, dtype, cnp.PyArray_ISFORTRAN(x))


def top_k(x, k, axis, temperature, where, bint log, dtype, /):
    cdef CallBuilder call
    cdef TopKParameters parameters
    parameters.temperature = check_temperature(temperature)
    parameters.log = log
    count = check_integer(k, "k")
    cdef int dim = put_rows(&call, x, axis, where, dtype)
    logits = call.get(kInput)
    if not 1 <= count <= logits.shape[dim]:
        raise errors.k_out_of_range(count, logits.shape[dim])
    parameters.k = count
    value_dtype = compute_dtype(&call) if dtype is None else check_dtype(dtype)
    values = new_with_length(logits, dim, parameters.k, value_dtype)
    columns = new_with_length(logits, dim, parameters.k, INTP)
    parameters.value_step = values.strides[dim]
    parameters.column_step = columns.strides[dim]
    call.put(kTopValues, values)
    call.put(kTopColumns, columns)
    call.run(kTopK.bind(&parameters))
    return values, columns
