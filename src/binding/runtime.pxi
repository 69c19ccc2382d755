# Which compiler built the kernels, and which instruction set and how many threads a call runs on.

cdef extern from *:
    """
    #if defined(__clang__)
    #define SC_COMPILER "Clang " __clang_version__
    #elif defined(__GNUC__)
    #define SC_COMPILER "GCC " __VERSION__
    #else
    #define SC_COMPILER "MSVC " Py_STRINGIFY(_MSC_FULL_VER)
    #endif
    """
    const char* SC_COMPILER

cdef const InstructionSet* isa = runnable_isa(0)
cdef atomic[int] thread_count  # read without the GIL
thread_count.store(1)

COMPILER = SC_COMPILER.decode().strip()
MAX_THREADS = kMaxThreads


def instruction_sets():
    """The names of the instruction sets that this CPU runs, best first."""
    cdef list names = []
    while runnable_isa(len(names)):
        names.append(runnable_isa(len(names)).name.decode())
    return names


def select_isa(str name):
    global isa
    isa = runnable_isa(instruction_sets().index(name))


def current_isa():
    return isa.name.decode()


def set_thread_count(int count):
    thread_count.store(max(1, min(count, kMaxThreads)))


def get_thread_count():
    return thread_count.load()


def peak_scratch_bytes():
    """The most scratch memory that a call has claimed since this was last asked. For the tests."""
    return take_peak_scratch_bytes()
