// Numbers carried as an unevaluated sum hi + lo, which gives about twice the digits of T.
#pragma once

#include "simd/vec.h"

namespace softmax_c {
namespace {

template <class T>
constexpr T power_of_two(int n) {
  T power = 1;
  for (; n > 0; --n) power *= 2;
  for (; n < 0; ++n) power /= 2;
  return power;
}

template <class T, int kExponent>
constexpr T kPowerOfTwo = power_of_two<T>(kExponent);

// The largest power of two that is at most |a|, for normal a.
template <class T, int N>
SC_INLINE Vec<T, N> binade(const Vec<T, N>& a) {
  return a & Vec<T>(kInfinity<T>);
}

// 1 / power, for a power of two whose inverse is normal too.
template <class T, int N>
SC_INLINE Vec<T, N> inverse_of_power(const Vec<T, N>& power) {
  // The exponent field of this number is twice the bias.
  return sub_bits(Vec<T>(kPowerOfTwo<T, std::numeric_limits<T>::max_exponent - 1>), power);
}

// 2^n, for a whole number n within the exponents of normal numbers.
template <class T, int N>
SC_INLINE Vec<T, N> two_to_the(const Vec<T, N>& n) {
  // The last bit of this number is worth 1, and its lowest bits are the exponent's bias.
  constexpr T kBiased = kPowerOfTwo<T, kDigits<T> - 1> + (std::numeric_limits<T>::max_exponent - 1);
  return to_exponent(n + Vec<T>(kBiased));
}

// The significand of a positive, normal number, in [1, 2).
template <class T, int N>
SC_INLINE Vec<T, N> significand(const Vec<T, N>& a) {
  return sub_bits(a, binade(a)) | Vec<T>(1);
}

// y times the power of two that takes `least` to the least normal number, for y >= 0. CPUs take up
// to 150 cycles over a subnormal product or quotient, so this works in the integer unit. From
// `least` up, the sum is 2 y, and the subtraction lowers its exponent. Below, the sum rounds y to
// the digits that a subnormal has, and the subtraction leaves just those. A NaN stays only if
// `least` is 0.
template <class T, int N, int M>
SC_INLINE Vec<T, N> lowered(const Vec<T, N>& y, const Vec<T, M>& least) {
  return sub_bits(y + max(least, y), least);
}

// `a` cut off after its first kKept digits.
template <int kKept, class T, int N>
SC_INLINE Vec<T, N> leading_digits(const Vec<T, N>& a) {
  // This number has ones in the sign and in the kept digits; infinity has them in the exponent.
  constexpr T kOnes = kPowerOfTwo<T, 1 - kKept> - 2;
  return a & (Vec<T>(kOnes) | Vec<T>(kInfinity<T>));
}

template <class T, int N = 1>
struct TwoPart {
  Vec<T, N> hi, lo;
};

template <class T, int N>
SC_INLINE TwoPart<T, N> exactly(const Vec<T, N>& a) {
  return {a, Vec<T, N>(0)};
}

// A double in two parts of T, in every lane.
template <class T>
SC_INLINE TwoPart<T> in_two_parts(double value) {
  const T hi = static_cast<T>(value);
  return {Vec<T>(hi), Vec<T>(static_cast<T>(value - hi))};
}

// The nearest T. An infinite hi leaves NaN in lo, which is then ignored.
template <class T, int N>
SC_INLINE Vec<T, N> rounded(const TwoPart<T, N>& a) {
  return select(a.lo != a.lo, a.hi, a.hi + a.lo);
}

// Knuth's two-sum: exact, whichever operand is larger.
template <class T, int N>
SC_INLINE TwoPart<T, N> exact_sum(const Vec<T, N>& a, const Vec<T, N>& b) {
  const Vec<T, N> sum = a + b, b_taken = sum - a;
  return {sum, (a - (sum - b_taken)) + (b - b_taken)};
}

// Dekker's two-sum: exact if |a| >= |b| or a is 0.
template <class T, int N>
SC_INLINE TwoPart<T, N> ordered_sum(const Vec<T, N>& a, const Vec<T, N>& b) {
  const Vec<T, N> sum = a + b;
  return {sum, b - (sum - a)};
}

// Exact for two numbers that are not negative. Sorting them for Dekker's two-sum is quicker than
// Knuth's.
template <class T, int N>
SC_INLINE TwoPart<T, N> unsigned_sum(const Vec<T, N>& a, const Vec<T, N>& b) {
  const Vec<T, N> sum = a + b;  // not that of the sorted pair, which may have lost a NaN
  return {sum, min(a, b) - (sum - max(a, b))};
}

// a b + c as if rounded once, for a c that nearly cancels the product.
template <class T, int N>
SC_INLINE Vec<T, N> residual(const Vec<T, N>& a, const Vec<T, N>& b, const Vec<T, N>& c) {
  if constexpr (kHasFma) {
    return fma(a, b, c);
  } else {
    const auto a_head = leading_digits<kDigits<T> / 2>(a), a_tail = a - a_head;
    const auto b_head = leading_digits<kDigits<T> / 2>(b), b_tail = b - b_head;
    return (((a_head * b_head + c) + a_head * b_tail) + a_tail * b_head) + a_tail * b_tail;
  }
}

template <class T, int N>
SC_INLINE TwoPart<T, N> exact_product(const Vec<T, N>& a, const Vec<T, N>& b) {
  const Vec<T, N> product = a * b;
  return {product, residual(a, b, -product)};
}

// a b with a single rounding, so that a times its own wide reciprocal is exactly 1.
template <class T, int N, int M>
SC_INLINE Vec<T, N> rounded_product(const Vec<T, N>& a, const TwoPart<T, M>& b) {
  if constexpr (kHasFma) {
    return fma(a, b.hi, a * b.lo);
  } else {
    const auto a_head = leading_digits<kDigits<T> / 2>(a);
    const auto b_head = leading_digits<kDigits<T> / 2>(b.hi), b_tail = (b.hi - b_head) + b.lo;
    return a_head * b_head + ((a - a_head) * b_head + a * b_tail);
  }
}

// Sums let their errors pile up in lo; normalized() moves them back before a product or quotient.
template <class T, int N>
SC_INLINE TwoPart<T, N> operator+(const TwoPart<T, N>& a, const Vec<T, N>& b) {
  const TwoPart<T, N> sum = exact_sum(a.hi, b);
  return {sum.hi, a.lo + sum.lo};
}

template <class T, int N>
SC_INLINE TwoPart<T, N> operator+(const TwoPart<T, N>& a, const TwoPart<T, N>& b) {
  const TwoPart<T, N> sum = exact_sum(a.hi, b.hi);
  return {sum.hi, (a.lo + b.lo) + sum.lo};
}

template <class T, int N>
SC_INLINE TwoPart<T, N> normalized(const TwoPart<T, N>& a) {
  return ordered_sum(a.hi, a.lo);
}

template <class T, int N>
SC_INLINE TwoPart<T, N> operator*(const TwoPart<T, N>& a, const TwoPart<T, N>& b) {
  const TwoPart<T, N> product = exact_product(a.hi, b.hi);
  return {product.hi, fma(a.hi, b.lo, fma(a.lo, b.hi, product.lo))};
}

template <class T, int N>
SC_INLINE TwoPart<T, N> operator/(const TwoPart<T, N>& a, const TwoPart<T, N>& b) {
  const Vec<T, N> reciprocal = Vec<T>(1) / b.hi, quotient = a.hi * reciprocal, minus = -quotient;
  return {quotient, fma(minus, b.lo, residual(minus, b.hi, a.hi) + a.lo) * reciprocal};
}

// Exact, for a power of two.
template <class T, int N, int M>
SC_INLINE TwoPart<T, N> scaled(const TwoPart<T, N>& a, const Vec<T, M>& power) {
  return {a.hi * power, a.lo * power};
}

template <class T, int N>
SC_INLINE TwoPart<T, N> select(const Mask<T, N>& mask, const TwoPart<T, N>& a,
                               const TwoPart<T, N>& b) {
  return {select(mask, a.hi, b.hi), select(mask, a.lo, b.lo)};
}

template <int D, class T>
SC_INLINE void exchange(TwoPart<T>& a, TwoPart<T>& b) {
  exchange<D>(a.hi, b.hi);
  exchange<D>(a.lo, b.lo);
}

template <int kCount, class T, int N>
SC_INLINE Vec<T> tree_sum(const Vec<T, N>& terms, int first) {
  if constexpr (kCount == 1) {
    return terms[first];
  } else {
    constexpr int kHalf = (kCount + 1) / 2;
    return tree_sum<kHalf>(terms, first) + tree_sum<kCount - kHalf>(terms, first + kHalf);
  }
}

// Adds terms of one sign. To save time they go in as rounded sums of kGroup, so that each meets
// log2(kGroup) roundings, however long the sum grows.
template <int kGroup = 2, int kFirst = 0, class T, int N>
SC_INLINE void accumulate(TwoPart<T>& sum, const Vec<T, N>& terms) {
  sum = sum + tree_sum<std::min(kGroup, N - kFirst)>(terms, kFirst);
  if constexpr (kFirst + kGroup < N) accumulate<kGroup, kFirst + kGroup>(sum, terms);
}

// Adds terms that may cancel, without rounding any.
template <class T, int N>
SC_INLINE void accumulate(TwoPart<T>& sum, const TwoPart<T, N>& terms) {
  SC_UNROLL(i, N, sum = sum + TwoPart<T>{terms.hi[i], terms.lo[i]});
}

}  // namespace
}  // namespace softmax_c
