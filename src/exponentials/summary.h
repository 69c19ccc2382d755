// What is known of a row once its exponentials are summed, and the formulas that follow from it.
#pragma once

#include "math/exp.h"
#include "math/log1p.h"
#include "tiling/strip.h"

namespace softmax_c {
namespace {

// What a row's sum is for.
enum Purpose {
  kForDividing,
  // The sum then leaves out the winner's term, which would swamp the others.
  kForLogarithm,
  // The same with a winner of two parts, since adding the maximum may cancel half of the logarithm.
  kForLogsumexp,
};

// A row's terms are exp(x / temperature) 2^-k, with the exponent offset k of its maximum. The
// winner is the term of one entry that equals the maximum.
template <class T>
struct Totals {
  PerRow<T> max;
  TwoPartPerRow<T> sum;
  TwoPartPerRow<T> winner;  // only where the sum leaves it out
};

// What an operation's output is a formula of.
enum Kept { kNothing, kTerms, kLogits };

// The formulas of an operation without such an output. In the others, of(Strip) returns
// a function from what was kept to the output.
struct NoOutput {
  static constexpr Kept kKept = kNothing;

  template <class Strip>
  SC_INLINE NoOutput of(const Strip&) const {
    return {};
  }
};

// A group of rows once their totals are complete.
template <class T, int N, bool kWinnerApart>
struct Summary {
  Vec<T, N> max;
  TwoPart<T, N> sum, winner;

  // Of all terms. The winner counts as it was stored, rounded, so that a lone entry is the total.
  SC_INLINE TwoPart<T, N> total() const { return kWinnerApart ? sum + winner.hi : sum; }
  // The other terms over the winner's, times 2^kBoost.
  SC_INLINE TwoPart<T, N> boosted_odds() const {
    static_assert(kWinnerApart);
    return normalized(sum / scaled(winner, Vec<T>(kPowerOfTwo<T, -kBoost<T>>)));
  }
  // logsumexp - max.
  SC_INLINE TwoPart<T, N> log_total() const {
    static_assert(kWinnerApart);
    return log1p_of_ratio(sum, winner);
  }
  // The log-probability of the maximum.
  SC_INLINE Vec<T, N> log_confidence() const {
    const auto log = log_total();
    return if_defined(-(log.hi + log.lo));
  }
  SC_INLINE Vec<T, N> logsumexp(const Vec<T>& inverse_temperature) const {
    const auto log = log_total();
    return fma(max, inverse_temperature, log.hi) + log.lo;
  }
  // `value`, or NaN if an infinite maximum leaves the row without probabilities.
  template <int M>
  SC_INLINE Vec<T, N> if_defined(const Vec<T, M>& value) const {
    return value + (max - max);
  }
};

// From logits to log-probabilities: (x - max) / temperature + log_confidence. Neither term is
// positive, so nothing cancels. The difference is taken in halves, which cannot overflow.
template <class T>
class LogScale {
  using V = Vec<T>;

 public:
  SC_INLINE LogScale(const V& max, const V& log_confidence, const V& inverse_temperature)
      : minus_half_max_(max * V(-0.5)),
        log_confidence_(log_confidence),
        per_half_(inverse_temperature + inverse_temperature) {}

  template <int N>
  SC_INLINE Vec<T, N> operator()(const Vec<T, N>& x) const {
    return fma(fma(x, V(0.5), minus_half_max_), per_half_, log_confidence_);
  }

 private:
  V minus_half_max_, log_confidence_, per_half_;
};

template <class T>
struct LogScales {
  static constexpr Kept kKept = kLogits;
  PerRow<T> max, log_confidence;
  Vec<T> inverse_temperature;

  template <class Strip>
  SC_INLINE LogScale<T> of(const Strip& strip) const {
    return {strip.of(max), strip.of(log_confidence), inverse_temperature};
  }
};

}  // namespace
}  // namespace softmax_c
