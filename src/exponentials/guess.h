// Guesses one exponent offset for a whole tile from a sample, which saves the pass for its maxima.
//
// An offset is an exact power of two, so any offset gives the same digits, provided that no term
// overflows and none that matters underflows. The maxima are found along with the terms,
// and they show whether the guess held. docs/internals.md draws the window that they have to
// lie in.
#pragma once

#include "exponentials/offsets.h"
#include "exponentials/totals.h"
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
  // Samples four vectors from all over the tile. With `allows_masked`, it passes over the entries
  // that an additive mask has put far below the rest; a row may then have no entry but its winner.
  SC_SHARED Guess(const Tile<T>& tile, const Exp<T>& exp, Strips<T> input, bool allows_masked) {
    const Index last_strip = tile.strips() - 1, last = tile.strip_length() - kLanes<T>;
    const auto sample = [&](Index third) {
      return V::load(input.first + last_strip * third / 3 * input.pitch +
                     (last * third / 3 & -kLanes<T>));
    };
    const V a = sample(0), b = sample(1), c = sample(2), d = sample(3);
    const V high(largest_lane(max(max(a, b), max(c, d)))), octave(exp.octave());
    const V masked =
        allows_masked ? high - V(16 * kWindow) * octave : V(std::numeric_limits<T>::quiet_NaN());
    const auto live = [&](const V& x) { return select(x < masked, high, x); };
    const V low = min(min(live(a), live(b)), min(live(c), live(d)));
    // The maximum of a single, unmasked row is no lower than its sample's. Others may be.
    const int below = tile.rows() == 1 && !tile.has(kMask) ? 0 : 2 * kWindow / 5;
    k_ = exp.offset_that_puts(high, kBottom + below + 1);
    lowest_ = high - V(static_cast<T>(below)) * octave;
    highest_ = high + V(static_cast<T>(kWindow - below - 2)) * octave;
    // A wider sample results from a low temperature, or from rows that lie far apart.
    const V spread = high - low;
    is_likely_ = !any(spread != min(spread, V(2 * kWindow / 5) * octave)) &&
                 exp.is_unshifted(lowest_) && exp.is_unshifted(highest_) &&
                 !any(high - high != V(0));
  }

  bool is_likely() const { return is_likely_; }
  T k() const { return first_lane(k_); }

  SC_INLINE ExponentOffset<T> offset(const Exp<T>& exp) const { return exp.offset_at(k_); }

  SC_INLINE void set(const Tile<T>& tile, const Exp<T>& exp, ExponentOffsets<T>& offsets) const {
    const ExponentOffset<T> offset = exp.offset_at(k_);
    for (Index row = 0, end = tile.rows(); row < end; row += kLanes<T>) {
      offsets.set(RowGroup<1>{row}, offset);
    }
  }

  SC_SHARED bool held(const Tile<T>& tile, const Totals<T>& totals, bool winner_is_apart) const {
    // A sum that includes the winner shows by itself whether a row lies too low.
    const V least_sum(winner_is_apart ? kLeastSum : kPowerOfTwo<T, kBottom>);
    // The most by which any limit is exceeded. An overflow may leave NaN in a sum, but its maximum
    // is the later operand, and counts all the same.
    V excess(0);
    for (Index row = 0, end = tile.rows(); row < end; row += kLanes<T>) {
      const V top = totals.max.get(RowGroup<1>{row}), sum = totals.sum.hi.get(RowGroup<1>{row});
      excess = max(max(least_sum - sum, max(top - highest_, lowest_ - top)), excess);
    }
    return !any(excess != V(0));
  }

  // The power of two that takes a term from the guessed offset to that of its row's maximum.
  SC_INLINE V correction(const Exp<T>& exp, const V& max) const {
    return two_to_the(k_ - exp.offset_that_puts(max, kTop<T>));
  }

 private:
  V k_, lowest_, highest_;
  bool is_likely_;
};

}  // namespace
}  // namespace softmax_c
