// A factor that may lie beyond the range of T, such as the one that rescales a call's weights.
#pragma once

#include "ops/losses/unbounded.h"
#include "simd/vec.h"

namespace softmax_c {
namespace {

template <class T>
class Factor {
 public:
  Factor() = default;

  // For a value that is not negative.
  SC_INLINE explicit Factor(Unbounded value) : first_(static_cast<T>(value.rounded())), second_(1) {
    if (!std::isnormal(first_) && !value.is_zero()) split(value);
  }

  template <int N>
  SC_INLINE Vec<T, N> times(const Vec<T, N>& values) const {
    return values * Vec<T>(first_) * Vec<T>(second_);
  }

 private:
  // Into two parts near its root. Neither is 0, so that an infinite value stays infinite.
  SC_NOINLINE void split(Unbounded value) {
    const Unbounded power(1, (std::ilogb(value.fraction()) + value.exponent()) / 2);
    constexpr T kLeast = std::numeric_limits<T>::denorm_min();
    first_ = std::max(kLeast, static_cast<T>((value / power).rounded()));
    second_ = std::max(kLeast, static_cast<T>(power.rounded()));
  }

  T first_, second_;
};

}  // namespace
}  // namespace softmax_c
