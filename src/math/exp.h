// exp(x / temperature) 2^-k, for a whole number k, the exponent offset, that keeps it in range.
//
// With x / temperature = n ln 2 + r, the result is 2^(n - k) exp(r). Taking k off the exponent is
// exact, whereas the usual x - max is rounded, and exp turns that rounding into up to 64 ULP.
// n is a multiple of 1/8 or 1/16, whose fraction selects a table entry. It is rounded down, so r is
// not negative, and every step of the polynomial rises with x: the result keeps the order of x.
// docs/internals.md draws the exponent's range, and docs/accuracy.md has the measured error.
#pragma once

#include "math/constants.h"
#include "math/polynomial.h"
#include "math/two_part.h"

namespace softmax_c {
namespace {

// A row's largest term is put near 2^kTop. That leaves room above for the sum of kMaxRowLength
// terms, and below for tiny terms that a large weight brings back into range. That weight may be up
// to 2^60 for float, and 2^200 for double.
template <class T>
constexpr int kTop = sizeof(T) == 4 ? 88 : 256;

// Applies k, lane by lane.
template <class T, int N = 1>
struct ExponentOffset {
  Vec<T, N> shift;    // taken off x first: 0, or a maximum too large to split into n and r
  Vec<T, N> rounder;  // adding it rounds n, and leaves n - k in the lowest bits
  Vec<T, N> floor;    // x is raised to this, where the exponent field is 0 and so is the result
};

template <class T>
class Exp {
  using V = Vec<T>;
  static constexpr int kSteps = Simd<T>::kTableSize;  // steps of n per octave (a factor of 2)
  using Table = ExpTable<T, kSteps>;
  static constexpr T kWhole = 3 * kPowerOfTwo<T, kDigits<T> - 2>;  // its last bit is worth 1
  static constexpr T kRounder = kWhole / kSteps;
  static constexpr T kBias = std::numeric_limits<T>::max_exponent - 1;
  // A maximum beyond this is subtracted first. x - max is then exact for every x whose term is not
  // 0, since x is within a factor of 2 of max. Below it, n is found closely enough for the
  // polynomial and, without FMA, is short enough for its product with ln 2's head to be exact.
  static constexpr T kShiftFrom = sizeof(T) == 4 ? (kHasFma ? 8192 : 512) : (kHasFma ? 1e9 : 2048);
  static constexpr int kHeadDigits = kHasFma ? kDigits<T> : Fitted<T>::kLn2HeadDigits;
  // Beyond this temperature or its inverse, the powers of it in the coefficients would leave the
  // range of T.
  static constexpr double kExtreme = 65536;
  static constexpr int kTerms = sizeof Table::kSlope / sizeof(T);

  // A term is power (1 + power_error) exp(r / temperature).
  template <int N>
  struct Split {
    Vec<T, N> power, power_error, r;
  };

 public:
  // x after range reduction: n - k in the lowest bits of `field`, and r.
  template <int N>
  struct Argument {
    Vec<T, N> field, r;
  };

  SC_INLINE Exp() { SC_UNROLL(i, kTerms, slope_[i] = Table::kSlope[i]); }

  // Dividing x would round it, so the temperature goes into the constants, where it costs nothing.
  SC_INLINE explicit Exp(double temperature) : Exp() {
    if (temperature != 1) set_temperature(temperature);
  }

  // Whether rows with these maxima can take the functions below with kUnshifted.
  SC_INLINE bool is_unshifted(const V& max) const {
    return prescale_ == 1 && !any(is_shifted(max));
  }
  SC_INLINE V inverse_temperature() const { return V(inverse_temperature_); }
  // The step in x that doubles the result.
  SC_INLINE T octave() const { return -(minus_octave_head_ + minus_octave_tail_); }

  template <int N>
  SC_INLINE ExponentOffset<T, N> offset_at(const Vec<T, N>& k) const {
    return {Vec<T, N>(0), V(kRounder) - k, floor_at(k)};
  }
  template <int N>
  SC_INLINE ExponentOffset<T, N> offset_with(const Vec<T, N>& rounder) const {
    return {Vec<T, N>(0), rounder, floor_at(V(kRounder) - rounder)};
  }

  // The k that puts the term of an unshifted `x` near 2^exponent.
  template <int N>
  SC_INLINE Vec<T, N> offset_that_puts(const Vec<T, N>& x, int exponent) const {
    return fma(x, V(per_octave_), V(kWhole)) - V(kWhole + static_cast<T>(exponent));
  }

  // The offset of a row with this maximum.
  template <bool kUnshifted = false, int N>
  SC_INLINE ExponentOffset<T, N> offset_for(const Vec<T, N>& max) const {
    auto offset = offset_at(offset_that_puts(kUnshifted ? max : shifted_max(max), kTop<T>));
    // Beside +inf, finite entries give 0. In a row of -inf, all do.
    if constexpr (!kUnshifted) {
      offset.shift = keep(V(-kInfinity<T>) < max, min(V(kLargest<T>), keep(is_shifted(max), max)));
    }
    return offset;
  }

  // What takes the place of x, and of the maximum, if the functions with kUnshifted are to serve.
  template <int N, int M>
  SC_INLINE Vec<T, N> shifted(const Vec<T, N>& x, const ExponentOffset<T, M>& offset) const {
    return (x - offset.shift) * V(prescale_);
  }
  template <int N>
  SC_INLINE Vec<T, N> shifted_max(const Vec<T, N>& max) const {
    return select(is_shifted(max), V(0), max * V(prescale_));
  }

  // The term of x. Where kUnshifted may be used, it gives the same bits.
  template <bool kUnshifted, int N, int M>
  SC_INLINE Vec<T, N> term(const Vec<T, N>& x, const ExponentOffset<T, M>& offset) const {
    return evaluate(max(offset.floor, kUnshifted ? x : shifted(x, offset)), offset.rounder).hi;
  }

  // The same in two steps, for an unshifted x.
  template <int N>
  SC_INLINE Argument<N> argument(const Vec<T, N>& x, const ExponentOffset<T>& offset) const {
    return reduce(max(offset.floor, x), offset.rounder);
  }
  template <int N>
  SC_INLINE Vec<T, N> term(const Argument<N>& argument) const {
    return combine(split(argument)).hi;
  }

  // The term, with what its last rounding lost.
  template <int N>
  SC_INLINE TwoPart<T, N> two_part_term(const Vec<T, N>& x,
                                        const ExponentOffset<T, N>& offset) const {
    return evaluate(max(offset.floor, shifted(x, offset)), offset.rounder);
  }

  // The two-part term of a row's maximum. It is near 2^kTop even if the maximum is not finite.
  template <int N>
  SC_INLINE TwoPart<T, N> winner(const Vec<T, N>& max) const {
    return evaluate(shifted_max(max), offset_for(max).rounder);
  }

  // A better second part for it, in the offset that has this rounder. logsumexp can double its
  // error, which is largest just below 0, at the end of a step.
  template <int N>
  SC_INLINE Vec<T, N> precise_winner_lo(const Vec<T, N>& max, const Vec<T, N>& rounder) const {
    // Other terms are too low by up to twice this times r: see fit_constants.py.
    constexpr T kMeanLoss = 2 * kPowerOfTwo<T, -kDigits<T>>;
    const Split<N> parts = split(reduce(shifted_max(max), rounder));
    const auto r = parts.r * V(inverse_temperature_ / prescale_);
    const auto curvature = exp_curvature<(sizeof(T) == 4 ? 4 : 9)>(r);
    const auto rest = fma(r, fma(r, curvature, V(-kMeanLoss)), parts.power_error);
    return fma(parts.power, rest, fma(parts.power, r, parts.power - combine(parts).hi));
  }

 private:
  SC_NOINLINE void set_temperature(double temperature) {
    inverse_temperature_ = static_cast<T>(1 / temperature);
    shift_from_ = static_cast<T>(kShiftFrom * temperature);
    if (temperature < 1 / kExtreme || temperature > kExtreme) {
      const double power = std::ldexp(1.0, -std::ilogb(temperature));
      prescale_ = static_cast<T>(power);
      temperature *= power;
    }
    using D = Vec<double>;
    const TwoPart<double> ln2 = {D(Fitted<double>::kLn2), D(Fitted<double>::kLn2Error)};
    const TwoPart<double> octave = ln2 * exactly(D(temperature));
    const D head = leading_digits<kHeadDigits>(octave.hi);
    minus_octave_head_ = static_cast<T>(-first_lane(head));
    minus_octave_tail_ = static_cast<T>(-first_lane((octave.hi - head) + octave.lo));
    per_octave_ = static_cast<T>(Fitted<double>::kLog2E / temperature);
    double power = 1;
    for (T& coefficient : slope_)
      coefficient = static_cast<T>(coefficient / (power *= temperature));
  }

  // It lies in the middle of the first step, where no rounding takes it out.
  template <int N>
  SC_INLINE Vec<T, N> floor_at(const Vec<T, N>& k) const {
    return fma(k, V(octave()), V((T(0.5) / kSteps - kBias) * octave()));
  }

  template <int N, int M>
  SC_INLINE TwoPart<T, N> evaluate(const Vec<T, N>& x, const Vec<T, M>& rounder) const {
    return combine(split(reduce(x, rounder)));
  }

  template <int N, int M>
  SC_INLINE Argument<N> reduce(const Vec<T, N>& x, const Vec<T, M>& rounder) const {
    Vec<T, N> field;
    if constexpr (kHasFmaDown) {
      field = fma_down(x, V(per_octave_), rounder);
    } else {
      field = fma(x, V(per_octave_), V(T(-0.5) / kSteps)) + rounder;
    }
    const auto n = field - rounder;
    return {field, fma(n, V(minus_octave_tail_), fma(n, V(minus_octave_head_), x))};
  }

  template <int N>
  static SC_INLINE Split<N> split(const Argument<N>& x) {
    return {add_to_exponent(lookup(Table::kPowers, x.field), x.field),
            rough_lookup(Table::kPowerErrors, x.field), x.r};
  }

  template <int N>
  SC_INLINE TwoPart<T, N> combine(const Split<N>& parts) const {
    const auto excess = fma(polynomial(parts.r, slope_), parts.r, parts.power_error);
    // Without FMA, the product of a small power would be subnormal, and slow. So its exponent is
    // then applied last.
    const auto power = kHasFma ? parts.power : significand(parts.power);
    const auto hi = fma(power, excess, power);
    const TwoPart<T, N> result = {hi, fma(power, excess, power - hi)};
    return kHasFma ? result : scaled(result, binade(parts.power));
  }

  template <int N>
  SC_INLINE Mask<T, N> is_shifted(const Vec<T, N>& max) const {
    return minus_abs(max) < V(-shift_from_);
  }

  // An octave is temperature ln 2.
  T per_octave_ = Fitted<T>::kLog2E;
  T minus_octave_head_ = -(kHasFma ? Fitted<T>::kLn2 : Fitted<T>::kLn2Head);
  T minus_octave_tail_ = -(kHasFma ? Fitted<T>::kLn2Error : Fitted<T>::kLn2Tail);
  T inverse_temperature_ = 1;
  T shift_from_ = kShiftFrom;
  T prescale_ = 1;   // a power of two that x and an extreme temperature are both multiplied by
  T slope_[kTerms];  // the polynomial for (exp(r / temperature) - 1) / r
};

// A value that may underflow before it is weighted is multiplied by 2^kBoost until then. Such a
// value is called boosted.
template <class T>
constexpr int kBoost = sizeof(T) == 4 ? 64 : 256;
// Below -kFaint, exp is under 2^-kBoost.
template <class T>
constexpr T kFaint = kBoost<T> * Fitted<T>::kLn2Head;

// A boosted value that is not negative, at its true size. A NaN is lost.
template <class T, int N>
SC_INLINE Vec<T, N> unboosted(const Vec<T, N>& boosted) {
  return lowered(boosted, Vec<T>(std::numeric_limits<T>::min() * kPowerOfTwo<T, kBoost<T>>));
}

// exp(x) 2^-k, where that does not overflow. What would be subnormal may be 0.
template <class T, int N, int M>
SC_INLINE Vec<T, N> scaled_exp(const Vec<T, N>& x, const Vec<T, M>& k) {
  const Exp<T> exp;
  return exp.template term<true>(x, exp.offset_at(k));
}

// exp(-|x|) 2^kBoost, which the sigmoid family is built on.
template <class T, int N>
SC_INLINE Vec<T, N> boosted_tail(const Vec<T, N>& x) {
  return scaled_exp(minus_abs(x), Vec<T>(-kBoost<T>));
}

}  // namespace
}  // namespace softmax_c
