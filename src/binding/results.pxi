# New result arrays, and the rules for the caller's own `out`.

cdef extern from "numpy/arrayobject.h":
    # These two take over a reference to the dtype.
    cnp.ndarray PyArray_NewLikeArray(cnp.ndarray like, cnp.NPY_ORDER order, cnp.dtype, int subok)
    cnp.ndarray PyArray_Empty(int ndim, const cnp.npy_intp* shape, cnp.dtype, int fortran)
    object PyArray_ToScalar(void* data, cnp.ndarray array)
    object PyArray_Scalar(void* data, cnp.dtype dtype, PyObject* base)


cdef cnp.ndarray new_like(cnp.ndarray x, cnp.dtype dtype):
    """A result of x's shape, in the order of its memory."""
    cdef cnp.NPY_ORDER order = cnp.NPY_KEEPORDER
    for d in range(x.ndim):
        if x.strides[d] == 0 and x.shape[d] > 1:
            order = cnp.NPY_CORDER  # a broadcast array has no order of its own
    if cnp.PyArray_IS_C_CONTIGUOUS(x):
        order = cnp.NPY_CORDER  # the same layout, by a faster path in NumPy
    Py_INCREF(dtype)
    return PyArray_NewLikeArray(x, order, dtype, 0)


cdef cnp.ndarray new_for_rows(cnp.ndarray x, Axes axes, cnp.dtype dtype, bint keepdims):
    """A result with one value for each row."""
    cdef cnp.npy_intp shape[64]
    cdef int ndim = 0
    for d in range(x.ndim):
        if keepdims or not axes >> d & 1:
            shape[ndim] = 1 if axes >> d & 1 else x.shape[d]
            ndim += 1
    Py_INCREF(dtype)
    return PyArray_Empty(ndim, shape, dtype, cnp.PyArray_ISFORTRAN(x))


cdef object new_fields_for_rows(cnp.ndarray x, Axes axes, int count, dtype):
    """An array of `count` values for each row. They are 0 if the rows have no elements."""
    shape = [count] + [1 if axes >> d & 1 else x.shape[d] for d in range(x.ndim)]
    return (np.empty if element_count(x) else np.zeros)(shape, dtype)


cdef inline object unwrap(cnp.ndarray result):
    """A result without dimensions is a NumPy scalar."""
    return result if result.ndim else PyArray_ToScalar(result.data, result)


cdef inline size_t distance(Index stride) noexcept:
    return stride if stride > 0 else -stride


cdef bint has_nested_strides(cnp.ndarray array) noexcept:
    """Whether each stride steps over all the shorter ones, so that no elements share memory."""
    cdef size_t covered
    if cnp.PyArray_ISONESEGMENT(array):
        return True
    for d in range(array.ndim):
        covered = cnp.PyArray_ITEMSIZE(array)
        for other in range(array.ndim):
            if other != d and distance(array.strides[other]) <= distance(array.strides[d]):
                covered += distance(array.strides[other]) * (array.shape[other] - 1)
        if array.shape[d] > 1 and distance(array.strides[d]) < covered:
            return False
    return True


cdef bint overlaps_itself(cnp.ndarray array) except -1:
    if has_nested_strides(array):
        return False
    # Two elements that overlap differ first along some dimension. Moved together, they stand at 0
    # along the dimensions before it, and one of them does along that dimension too.
    rest = np.asarray(array)
    while rest.ndim:
        if np.shares_memory(rest[:1], rest[1:]):
            return True
        rest = rest[0, ...]
    return False


cdef int check_out(out, cnp.ndarray x, cnp.dtype dtype) except -1:
    """`out` is to receive a result of x's shape and this dtype."""
    if not cnp.PyArray_CheckExact(out):
        if not cnp.PyArray_Check(out):
            raise errors.out_is_no_array(out)
        if arrays.is_masked(out):
            raise errors.out_is_masked()
    cdef cnp.ndarray array = <cnp.ndarray>out
    if not cnp.PyArray_SAMESHAPE(array, x):
        raise errors.out_has_wrong_shape(out.shape, (<object>x).shape)
    if cnp.PyArray_TYPE(array) != dtype.type_num:
        raise errors.out_has_wrong_dtype(out.dtype, dtype)
    if overlaps_itself(array):
        raise errors.out_overlaps_itself(out.strides)
    if not cnp.PyArray_ISWRITEABLE(array):
        raise errors.out_is_read_only()
    return 0


cdef bint is_same_view(cnp.ndarray a, cnp.ndarray b) noexcept:
    """Whether two arrays are the same elements in the same places."""
    if a.data != b.data or cnp.PyArray_TYPE(a) != cnp.PyArray_TYPE(b):
        return False
    if not cnp.PyArray_SAMESHAPE(a, b):
        return False
    for d in range(a.ndim):
        if a.shape[d] > 1 and a.strides[d] != b.strides[d]:
            return False
    return True


cdef (size_t, size_t) bounds_of(cnp.ndarray array) noexcept:
    """The address of the array's first byte, and the one after its last."""
    cdef size_t first = <size_t>array.data, end = first + cnp.PyArray_ITEMSIZE(array)
    for d in range(array.ndim):
        if array.strides[d] < 0:
            first += array.strides[d] * (array.shape[d] - 1)
        else:
            end += array.strides[d] * (array.shape[d] - 1)
    return first, end


# How hard NumPy tries to prove that interleaved views share no element before it assumes they do.
cdef int OVERLAP_EFFORT = 1000


cdef bint may_overlap(cnp.ndarray a, cnp.ndarray b) except -1:
    a_first, a_end = bounds_of(a)
    b_first, b_end = bounds_of(b)
    if a_end <= b_first or b_end <= a_first:
        return False
    return np.may_share_memory(np.asarray(a), np.asarray(b), OVERLAP_EFFORT)
