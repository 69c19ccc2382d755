// Keeps a masked load of x86 where the source has it.
#pragma once

namespace softmax_c {
namespace {

// `loaded`, as it is. If its first use comes after a branch, Clang 22 may move the load there, past
// a store to the same address. A use that cannot be moved prevents that.
template <class Reg>
SC_INLINE Reg loaded_here(Reg loaded) {
#if defined(__clang__) && !defined(SIMDE_VERSION)
  __asm__ volatile("" : : "v"(loaded));
#endif
  return loaded;
}

}  // namespace
}  // namespace softmax_c
