// Turns a row's terms into probabilities times a coefficient.
#pragma once

#include "exponentials/summary.h"

namespace softmax_c {
namespace {

// Enough to keep the products of the least term normal.
template <class T>
constexpr int kLift = kTop<T> + 30;

// terms * factor is the result times a large power of two, and does not underflow. That power comes
// off by lowered(), since most probabilities at a low temperature are subnormal or near it.
template <class T, int N = 1>
struct Scale {
  TwoPart<T, N> factor;
  Vec<T, N> least;  // the product that stands for the least normal number; 0 in a row of NaN

  template <int M>
  SC_INLINE Vec<T, M> operator()(const Vec<T, M>& terms) const {
    return lowered(rounded_product(terms, factor), least);
  }
};

// The coefficient is `fraction` / `inverse_power`: a number near 1 over a power of two.
template <class T, int N, int M>
SC_INLINE Scale<T, N> make_scale(const TwoPart<T, N>& total, const Vec<T, N>& fraction,
                                 const Vec<T, M>& inverse_power) {
  const auto factor = exactly(fraction) / scaled(total, Vec<T>(kPowerOfTwo<T, -kLift<T>>));
  const Vec<T> least(std::numeric_limits<T>::min() * kPowerOfTwo<T, kLift<T>>);
  return {factor, select(factor.hi != factor.hi, Vec<T>(0), least * inverse_power)};
}

// For a coefficient of 1.
template <class T, int N, bool kWinnerApart>
SC_INLINE Scale<T, N> probability_scale(const Summary<T, N, kWinnerApart>& row) {
  return make_scale(row.total(), row.if_defined(Vec<T>(1)), Vec<T>(1));
}

template <class T, int N>
SC_INLINE Scale<T, N> weighted_scale(const TwoPart<T, N>& total, const Vec<T, N>& coefficient) {
  // The limits keep `least` normal and finite.
  constexpr T kLeastPower = std::numeric_limits<T>::min(), kMostPower = kPowerOfTwo<T, kLift<T>>;
  const auto power = min(Vec<T>(kMostPower), max(Vec<T>(kLeastPower), binade(coefficient)));
  const auto inverse_power = inverse_of_power(power);
  // Near overflow, the subtraction of bits would turn inf into a number. NaN says so instead.
  const auto margin = coefficient * Vec<T>(8);
  return make_scale(total, fma(coefficient, inverse_power, margin - margin), inverse_power);
}

template <class T>
struct Scales {
  static constexpr Kept kKept = kTerms;
  TwoPartPerRow<T> factor;
  PerRow<T> least;

  template <int N>
  SC_INLINE void set(RowGroup<N> group, const Scale<T, N>& scale) {
    factor.set(group, scale.factor);
    least.set(group, scale.least);
  }
  template <class Strip>
  SC_INLINE Scale<T> of(const Strip& strip) const {
    return {strip.of(factor), strip.of(least)};
  }
};

}  // namespace
}  // namespace softmax_c
