# The rules for the losses' targets and weights, which are applied before `out` is written.
# Those that Python can call are also used for Dask arrays. None copies an array.

from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.math cimport frexp

from ._inputs import loss_errors

cdef extern from "ops/operations.h" namespace "softmax_c" nogil:
    const Slot kScannedWeight "softmax_c::ScanLabelsParameters::kSampleWeight"
    const Slot kFoundLabel "softmax_c::FindLabelsParameters::kLabel"

    cdef cppclass Unbounded:
        Unbounded()
        Unbounded(double value)
        Unbounded(double value, int exponent)
        double fraction()
        int exponent()
        bint is_zero()
        double rounded()
        Unbounded operator*(Unbounded)
        Unbounded operator/(Unbounded)

    cdef struct IgnoreIndex:
        bint given
        int64_t label

    cdef struct ReducedLoss:
        double float64
        float float32

    cdef struct SurveyParameters:
        bint wants_details
        Index copies
        bint is_finite, has_negative, is_binary
        double largest, least_positive
        Unbounded total

    cdef struct ClassWeights:
        const char* data
        Index step
        ElementType type

    cdef struct ScanLabelsParameters:
        int64_t classes
        IgnoreIndex ignore_index
        ClassWeights class_weights
        Index first_invalid
        Unbounded total_weight
        double largest_sample_weight

    cdef struct FindLabelsParameters:
        bint has_zero_rows, has_other_rows

    Operation[SurveyParameters] kSurvey
    Operation[ScanLabelsParameters] kScanLabels
    Operation[FindLabelsParameters] kFindLabels

cdef enum Reduction:
    kMean, kSum, kNoReduction

# The gain of a loss is the most by which weights and temperature multiply a probability. Beyond
# this one, a term that underflowed in float64 could matter: see kTop in math/exp.h.
cdef double MOST_GAIN = 1e60
# Values between this and its inverse are normal numbers in float32, with room for a factor.
cdef double FLOAT32_RANGE = 2.0 ** 100
# The least factor that float32 can apply to a boosted subnormal target: see kBoost in math/exp.h.
cdef double LEAST_FLOAT32_FACTOR = 2.0 ** -40

cdef object INT64 = np.dtype(np.int64)


cdef Reduction reduction_of(reduction) except *:
    if isinstance(reduction, str):
        if reduction == "mean":
            return kMean
        if reduction == "sum":
            return kSum
        if reduction == "none":
            return kNoReduction
    raise loss_errors.unknown_reduction(reduction)


def check_reduction(reduction):
    reduction_of(reduction)


cdef inline bint keeps_rows_apart(Reduction reduction, bint with_gradient) noexcept:
    """Whether there is a result for each row, whose bits must not depend on the other rows."""
    return reduction == kNoReduction or (reduction == kSum and with_gradient)


cdef inline int exponent_above(double value) noexcept:
    """The least n with value < 2^n."""
    cdef int exponent
    frexp(value, &exponent)
    return exponent


cdef cnp.ndarray as_real(value, str name):
    """A target or weights as an operand. Unlike logits, they may be long double."""
    if is_operand(value):
        return <cnp.ndarray>value
    array = as_ndarray(value, name, False)
    if cnp.PyArray_TYPE(array) == cnp.NPY_LONGDOUBLE:
        with np.errstate(all="ignore"):
            return array.astype(FLOAT64)
    return as_operand(array, name)


cdef int survey(SurveyParameters* found, cnp.ndarray array, bint details, Index copies) except -1:
    """Returns whether all values are finite and not negative. An empty array gets the neutral
    findings."""
    cdef CallBuilder call
    found.wants_details, found.copies = details, copies
    found.is_finite, found.has_negative, found.is_binary = True, False, True
    found.largest, found.least_positive, found.total = 0, INFINITY, Unbounded(0)
    call.begin(array, EVERY_AXIS, kFloat32 if fits_float32(element_type(array)) else kFloat64)
    call.run(kSurvey.bind(found))
    return found.is_finite and not found.has_negative


cdef int survey_weights(
    SurveyParameters* found, cnp.ndarray weights, str name, Index total_over
) except -1:
    """Unless `total_over` is 0, it also finds their total when broadcast to that many elements."""
    if not survey(found, weights, True, total_over // max(1, element_count(weights))):
        raise loss_errors.bad_weight(weights, name)
    return 0


def check_weights(value, str name):
    cdef SurveyParameters found
    weights = as_real(value, name)
    survey_weights(&found, weights, name, 0)
    return weights


cdef cnp.ndarray as_class_weight(SurveyParameters* found, value, Index classes):
    weights = as_real(value, "class_weight")
    survey_weights(found, weights, "class_weight", 0)
    if weights.ndim != 1 or weights.shape[0] != classes:
        raise loss_errors.class_weight_has_wrong_shape((<object>weights).shape, classes)
    return weights


def check_class_weight(value, Index classes):
    cdef SurveyParameters found
    return as_class_weight(&found, value, classes)


cdef double gain_of(Unbounded largest_weight, double temperature) except -1:
    cdef double gain = (largest_weight / Unbounded(min(temperature, 1.0))).rounded()
    if not gain <= MOST_GAIN:
        factors = "sample_weight, class_weight, the target and 1 / temperature"
        raise loss_errors.weights_too_large(factors, gain, MOST_GAIN)
    return gain


cdef bint holds_labels(
    int target_ndim, const cnp.npy_intp* target, int ndim, const cnp.npy_intp* logits, int axis
) except -1:
    """Whether a target of this shape holds labels. Otherwise it is a distribution."""
    cdef bint labels = target_ndim == ndim - 1, fits = labels or target_ndim == ndim
    for d in range(target_ndim if fits else 0):
        fits &= target[d] == logits[d + (labels and d >= axis)]
    if fits and (labels or logits[axis] != 1):
        return labels
    shape = cnp.PyArray_IntTupleFromIntp(target_ndim, <cnp.npy_intp*>target)
    if fits:
        raise loss_errors.distribution_over_one_class(shape)
    raise loss_errors.target_has_wrong_shape(
        shape, cnp.PyArray_IntTupleFromIntp(ndim, <cnp.npy_intp*>logits), axis
    )


def check_target_shape(tuple target, tuple logits, int axis):
    cdef cnp.ndarray first = np.array(target, np.intp), second = np.array(logits, np.intp)
    holds_labels(
        len(target), <cnp.npy_intp*>first.data, len(logits), <cnp.npy_intp*>second.data, axis
    )


cdef IgnoreIndex ignore_index_of(ignore_index, bint has_labels) except *:
    cdef int overflow = 0
    if ignore_index is None:
        return IgnoreIndex(given=False, label=0)
    index = check_integer(ignore_index, "ignore_index")
    if not has_labels:
        raise loss_errors.ignore_index_without_labels(index)
    cdef int64_t label = PyLong_AsLongLongAndOverflow(index, &overflow)
    if overflow:
        raise loss_errors.ignore_index_too_large(index)
    return IgnoreIndex(given=True, label=label)


def check_ignore_index(ignore_index, bint has_labels):
    ignored = ignore_index_of(ignore_index, has_labels)
    return ignored.label if ignored.given else None


cdef int run_scan(ScanLabelsParameters* scan, cnp.ndarray labels, cnp.ndarray weights) except -1:
    cdef CallBuilder call
    scan.first_invalid, scan.total_weight, scan.largest_sample_weight = -1, Unbounded(0), 1
    call.begin(labels, EVERY_AXIS, kFloat64)
    call.put(kScannedWeight, weights)
    return call.run(kScanLabels.bind(scan))


cdef int scan_labels(ScanLabelsParameters* scan, cnp.ndarray labels, cnp.ndarray weights) except -1:
    """The caller fills in the classes, ignore_index and the class weights' data."""
    run_scan(scan, labels, weights)
    if scan.first_invalid >= 0:
        labels = (<object>labels).copy()  # in C order, which the position is counted in
        run_scan(scan, labels, None)
        raise loss_errors.bad_label(labels, scan.first_invalid, scan.classes)
    return 0


def check_labels(target, Index classes, ignored):
    cdef ScanLabelsParameters scan
    labels = as_real(target, "target")
    scan.classes, scan.ignore_index = classes, ignore_index_of(ignored, True)
    scan.class_weights.data = NULL
    scan_labels(&scan, labels, None)
    return labels


cdef int survey_distribution(SurveyParameters* found, cnp.ndarray target) except -1:
    if not survey(found, target, element_type(target) == kFloat64, 0):
        raise loss_errors.bad_distribution(target)
    return 0


def check_distribution(target):
    cdef SurveyParameters found
    distribution = as_real(target, "target")
    survey_distribution(&found, distribution)
    return distribution


def check_one_hot(row_sums):
    """The sums of a distribution that was given as integers or bools."""
    sums = np.asarray(row_sums)
    if sums.max(initial=0) > 1:
        raise loss_errors.not_one_hot(sums)
    return sums


cdef inline bint may_be_one_hot(cnp.ndarray target) noexcept:
    """Looks at the first entry only, which saves a pass over most soft targets."""
    cdef double first = 0
    if element_type(target) == kFloat32:
        first = (<float*>target.data)[0]
    elif element_type(target) == kFloat64:
        first = (<double*>target.data)[0]
    return first == 0 or first == 1


cdef cnp.ndarray find_labels(FindLabelsParameters* found, cnp.ndarray target, int axis):
    """The labels of a distribution, with -1 for a row of zeros; or None if it is not one-hot."""
    cdef CallBuilder call
    if element_count(target) == 0 or not may_be_one_hot(target):
        return None
    # Rounding to float32 cannot turn any other integer into 0 or 1.
    cdef bint is_narrow = element_type(target) != kFloat64 and target.shape[axis] <= 1 << 24
    call.begin(target, <Axes>1 << axis, kFloat32 if is_narrow else kFloat64)
    labels = call.put_row_result(kFoundLabel, INT64, False, 0)
    call.run(kFindLabels.bind(found))
    return None if found.has_other_rows else labels


cdef object reduced_loss(ReducedLoss* loss, Unbounded divisor, cnp.dtype dtype):
    """It is at least float32, since it could overflow a half."""
    if divisor.is_zero():
        loss.float32 = loss.float64 = NAN
    if dtype.type_num == cnp.NPY_DOUBLE:
        return PyArray_Scalar(&loss.float64, dtype, NULL)
    return PyArray_Scalar(&loss.float32, FLOAT32, NULL)
