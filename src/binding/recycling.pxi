# In a loop, keeps the memory of the last large result that was freed, for the next one of its size.
#
# malloc does that itself below 32 MB. Above, it returns each block to the system, and clearing the
# pages of a new one takes longer than the softmax that fills them. The kept pages are marked as
# free, so the system takes them back whenever it needs them. They still count towards a limit on
# the address space, so nothing is kept under one.

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.string cimport strcpy

cdef extern from *:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #include <sys/resource.h>
    #endif
    #if defined(__linux__) && defined(MADV_FREE)
    static bool is_unlimited(int resource) {
      rlimit limit;
      return getrlimit(resource, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
    }
    static bool offer_to_system(size_t first, size_t end) {
      return is_unlimited(RLIMIT_AS) && is_unlimited(RLIMIT_DATA) &&
             madvise(reinterpret_cast<void*>(first), end - first, MADV_FREE) == 0;
    }
    #else
    static bool offer_to_system(size_t, size_t) { return false; }
    #endif
    """
    bint offer_to_system(size_t first, size_t end) nogil

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* ctx
        void* (*malloc)(void* context, size_t size) noexcept nogil
        void (*free)(void* context, void* block, size_t size) noexcept nogil

    ctypedef struct PyDataMem_Handler:
        char* name
        PyDataMemAllocator allocator

    PyObject* PyDataMem_DefaultHandler
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(handler)

cdef size_t LEAST_RECYCLED = 30 * 2**20, MOST_RECYCLED = 256 * 2**20
cdef size_t HUGE_PAGE = 2 * 2**20  # freeing part of a huge page would split it

cdef PyDataMem_Handler numpy_handler = (
    <PyDataMem_Handler*>PyCapsule_GetPointer(<object>PyDataMem_DefaultHandler, "mem_handler")
)[0]
cdef atomic[size_t] kept_block  # its address, or 0; its first word holds its size
cdef atomic[size_t] last_reused  # the address of a block that is not fresh from the system
cdef atomic[size_t] last_size  # of a large result
cdef atomic[size_t] repeated_size  # the same if the result before it had that size too, or else 0


cdef void free_kept(size_t block) noexcept nogil:
    if block:
        numpy_handler.allocator.free(numpy_handler.allocator.ctx, <void*>block, (<size_t*>block)[0])


cdef void* reuse_or_allocate(void* context, size_t size) noexcept nogil:
    cdef size_t block = kept_block.exchange(0)
    repeated_size.store(size if last_size.exchange(size) == size else 0)
    if block and (<size_t*>block)[0] == size:
        last_reused.store(block)
        return <void*>block
    last_reused.store(0)
    free_kept(block)
    return numpy_handler.allocator.malloc(context, size)


cdef void keep_or_free(void* context, void* block, size_t size) noexcept nogil:
    cdef size_t first = (<size_t>block // HUGE_PAGE + 1) * HUGE_PAGE
    cdef size_t end = (<size_t>block + size) // HUGE_PAGE * HUGE_PAGE
    cdef bint in_loop = size == repeated_size.load()
    if in_loop and LEAST_RECYCLED <= size <= MOST_RECYCLED and offer_to_system(first, end):
        (<size_t*>block)[0] = size
        free_kept(kept_block.exchange(<size_t>block))
    else:
        numpy_handler.allocator.free(context, block, size)


cdef PyDataMem_Handler recycling_handler = numpy_handler
strcpy(recycling_handler.name, "softmax_c")
recycling_handler.allocator.malloc = reuse_or_allocate
recycling_handler.allocator.free = keep_or_free
cdef object recycling = PyCapsule_New(&recycling_handler, "mem_handler", NULL)


cdef cnp.ndarray new_large_like(cnp.ndarray x, cnp.dtype dtype):
    """new_like() from recycled memory, unless the program has an allocator of its own."""
    default = PyDataMem_GetHandler()
    if default is not <object>PyDataMem_DefaultHandler:
        return new_like(x, dtype)
    PyDataMem_SetHandler(recycling)
    try:
        return new_like(x, dtype)
    finally:
        PyDataMem_SetHandler(default)
