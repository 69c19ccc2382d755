// The standard headers and compiler hints of the vector code.
//
// A file in isa/ includes this before it turns on its instruction set. A standard function defined
// after that point would be compiled with the set, and the linker could hand that copy to them all.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <new>
#include <type_traits>
#include <utility>

#define SC_PRAGMA(text) _Pragma(#text)

// Whether the compiler has GCC's extensions. clang-cl has them, but poses as MSVC.
#if defined(__GNUC__) || defined(__clang__)
#define SC_GNU 1
#endif

// SC_INLINE is for code that must be inlined into its caller's loop. SC_PASS is for a whole pass
// over a tile: one function, with all that it calls inlined. SC_NOINLINE keeps one copy of a
// function that is cold or has many callers.
#ifdef SC_GNU
#define SC_INLINE inline __attribute__((always_inline))
#define SC_NOINLINE __attribute__((noinline))
#define SC_PASS __attribute__((noinline, flatten))
#else
#define SC_INLINE __forceinline
#define SC_NOINLINE __declspec(noinline)
#define SC_PASS [[msvc::flatten]] __declspec(noinline)  // so it must begin its declaration
// Before Visual Studio 2022, /fp:precise lets a * b + c become an FMA.
#pragma fp_contract(off)
#endif

// Repeats a statement for the constant i from 0 to count - 1. Vectors stay in registers only if the
// loops over them are unrolled, and neither MSVC nor GCC at -O2 does that for a `for` loop.
#define SC_UNROLL(i, count, ...)               \
  do {                                         \
    static_assert((count) <= 8);               \
    SC_UNROLLED_PAIR(0, i, count, __VA_ARGS__) \
    SC_UNROLLED_PAIR(2, i, count, __VA_ARGS__) \
    SC_UNROLLED_PAIR(4, i, count, __VA_ARGS__) \
    SC_UNROLLED_PAIR(6, i, count, __VA_ARGS__) \
  } while (false)
#define SC_UNROLLED_PAIR(first, i, count, ...)    \
  if constexpr ((count) > first) {                \
    [[maybe_unused]] constexpr int i = first;     \
    __VA_ARGS__;                                  \
  }                                               \
  if constexpr ((count) > first + 1) {            \
    [[maybe_unused]] constexpr int i = first + 1; \
    __VA_ARGS__;                                  \
  }

#if defined(__clang__)
#define SC_BEGIN_ISA(features) \
  SC_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define SC_END_ISA SC_PRAGMA(clang attribute pop)
#elif defined(__GNUC__)
#define SC_BEGIN_ISA(features) SC_PRAGMA(GCC push_options) SC_PRAGMA(GCC target(features))
#define SC_END_ISA SC_PRAGMA(GCC pop_options)
#else  // MSVC accepts any intrinsic anywhere.
#define SC_BEGIN_ISA(features)
#define SC_END_ISA
#endif

#if defined(__x86_64__) || defined(_M_X64)
#define SC_X86_64 1
#elif defined(__aarch64__) || defined(_M_ARM64)
#define SC_ARM64 1
#endif
