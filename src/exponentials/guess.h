// Guesses the exponent offset of one long row from a sample. Such a row has no neighbour whose loop
// would find its maximum, and the guess saves the pass for that.
//
// An offset is an exact power of two, so any offset gives the same digits, provided that no term
// overflows and none that matters underflows. The maximum is found along with the terms, and shows
// whether the guess held. docs/internals.md draws the window that it has to lie in.
#pragma once

#include "exponentials/summary.h"
#include "tiling/tile.h"

namespace softmax_c {
namespace {

template <class T>
class Guess {
  using V = Vec<T>;
  // The least exponent of a winner. A term that underflows beside it has a probability below half
  // of the least subnormal number.
  static constexpr int kBottom = kDigits<T> + 2;
  // The octaves above that, up to which the sum of the longest whole row still fits a float.
  static constexpr int kWindow = sizeof(T) == 4 ? 83 : 300;
  // Beside a sum of at least this, the terms that underflow change no bit.
  static constexpr T kLeastSum = kPowerOfTwo<T, -2 * kDigits<T>>;

 public:
  // Samples four vectors from all over the row. The maximum is no lower than theirs.
  SC_NOINLINE Guess(const T* row, Index length, const Exp<T>& exp) {
    const auto sample = [&](Index third) { return V::load(row + (length - kLanes<T>)*third / 3); };
    const V a = sample(0), b = sample(1), c = sample(2), d = sample(3);
    const V high(largest_lane(max(max(a, b), max(c, d)))), octave(exp.octave());
    k_ = exp.offset_that_puts(high, kBottom + 1);
    highest_ = high + V(kWindow - 2) * octave;
    // Entries that an additive mask has put far below the rest say nothing about the spread.
    const V masked = high - V(16 * kWindow) * octave;
    const auto live = [&](const V& x) { return select(x < masked, high, x); };
    const V spread = high - min(min(live(a), live(b)), min(live(c), live(d)));
    is_likely_ = !any(spread != min(spread, V(kWindow) * octave)) && exp.is_unshifted(high) &&
                 exp.is_unshifted(highest_) && !any(high - high != V(0));
  }

  bool is_likely() const { return is_likely_; }
  T k() const { return first_lane(k_); }

  SC_INLINE bool held(const Totals<T>& totals) const {
    return totals.max.values[0] <= first_lane(highest_) && totals.sum.hi.values[0] >= kLeastSum;
  }

  // The power of two that takes a term from the guessed offset to that of the row's maximum.
  SC_INLINE V correction(const Exp<T>& exp, const V& max) const {
    return two_to_the(k_ - exp.offset_that_puts(max, kTop<T>));
  }

 private:
  V k_, highest_;
  bool is_likely_;
};

}  // namespace
}  // namespace softmax_c
