// The sum of a row's exponentials, which softmax, log_softmax, logsumexp and the loss all rest on.
#pragma once

#include "exponentials/flat_terms.h"
#include "exponentials/guess.h"
#include "exponentials/maximum.h"
#include "exponentials/sum_terms.h"

namespace softmax_c {
namespace {

// Which exponent offset the totals and kept terms of whole rows may have.
enum OffsetChoice {
  kOffsetOfMax,
  // Any that leaves each probability right. It leaves no room for a weight above 1, and term()
  // must not be used beside such totals. With kForDividing, a maximum may be that of another row.
  kAnyOffset,
};

template <class T, Purpose kPurpose>
class Exponentials {
  using V = Vec<T>;
  static constexpr bool kWinnerApart = kPurpose != kForDividing;
  // In a tile of fewer vectors, a guess costs as much as the pass that it saves.
  static constexpr Index kVectorsWorthGuessing = 24;

 public:
  explicit Exponentials(double temperature) : exp_(temperature) {}

  SC_INLINE const Exp<T>& exp() const { return exp_; }
  SC_INLINE V inverse_temperature() const { return exp_.inverse_temperature(); }

  template <int N>
  SC_INLINE Vec<T, N> term(const Vec<T, N>& x, const Vec<T, N>& max) const {
    return exp_.template term<false>(x, exp_.offset_for(max));
  }

  // The totals of a batch's rows. With kKeep, the terms are left in tile.terms() wherever
  // tile.keeps_terms(). Returns whether the rows are whole and their offset was guessed, which
  // suggests that few probabilities, if any, are subnormal.
  template <bool kKeep>
  bool reduce(Rows<T>& rows, Totals<T>& totals, OffsetChoice choice = kOffsetOfMax) const {
    bool guessed = false;
    rows.reduce(
        totals,
        [&](Tile<T>& tile, Totals<T>& part) {
          if (gather<kKeep>(tile, part, choice) && tile.whole()) guessed = true;
        },
        [&](Totals<T>& into, const Totals<T>& part) { merge(rows, into, part); });
    return guessed;
  }

  // The same for one tile.
  template <bool kKeep>
  SC_INLINE bool gather(Tile<T>& tile, Totals<T>& totals, OffsetChoice choice) const {
    const bool is_large = tile.strips() * tile.strip_length() >= kVectorsWorthGuessing * kLanes<T>;
    if (is_large && doubts_.load(std::memory_order_relaxed) < kMostDoubts) {
      const bool guessed = tile.keeps_terms() ? sum_with_guess<kKeep>(tile, totals, choice)
                                              : sum_with_guess<false>(tile, totals, choice);
      if (guessed) return true;
    }
    find_max(tile, totals.max);
    sum<kKeep>(tile, totals);
    return false;
  }

  // The same for a tile whose maxima are in `totals` already.
  template <bool kKeep>
  SC_SHARED void sum(Tile<T>& tile, Totals<T>& totals) const {
    if constexpr (kKeep) {
      if (!tile.keeps_terms()) return sum<false>(tile, totals);
    }
    ExponentOffsets<T> offsets;
    const Exp<T> exp = exp_;
    V magnitudes(0);  // negated
    for (RowGroup<1> group{0}, end{tile.rows()}; group.first < end.first;
         group.first += kLanes<T>) {
      const V max = totals.max.get(group);
      offsets.set(group, exp.template offset_for<true>(max));
      magnitudes = min(minus_abs(max), magnitudes);
    }
    if (!exp.is_unshifted(magnitudes) || any(magnitudes != magnitudes))
      shift(tile, totals.max, offsets);
    const Strips<T> input = tile.read(kInput);
    const FlatTerms<T> flat(tile, input, kKeep);
    // With AVX-512, copying the offsets to each entry costs more than a flat pass saves.
    if (!kHasWidestVectors && flat.applies() && !offsets.are_shifted) {
      flat.evaluate(exp_, offsets);
      flat.template add_up<kWinnerApart>(totals);
    } else {
      // Without kKeep, the loop finds the maxima again. That costs too little to be worth compiling
      // a second version of it.
      PerRow<T> unused;
      sum_terms<kKeep, kWinnerApart, !kKeep>(tile, exp_, input, {}, offsets, totals, unused);
    }
    if constexpr (kPurpose == kForLogsumexp) complete_winners(tile, offsets, totals);
    if (kKeep && !tile.whole()) {
      const V k = exp.offset_that_puts(totals.max.get(RowGroup<1>{0}), kTop<T>);
      tile.kept_offset() =
          offsets.are_shifted ? std::numeric_limits<T>::quiet_NaN() : first_lane(k);
    }
  }

  // Moves the segment with the lower maximum into the offset of the other. Unless either is
  // shifted, that multiplies its sum by an exact power of two.
  SC_SHARED void merge(const Rows<T>& rows, Totals<T>& into, const Totals<T>& part) const {
    rows.template each<1>([&](RowGroup<1> group) {
      const auto a = summary(into, group), b = summary(part, group);
      const Mask<T> rises = a.max < b.max;
      const V high = select(rises, b.max, a.max), low = select(rises, a.max, b.max);
      const TwoPart<T> here = exp_.winner(low);
      // Two infinite maxima have no difference, but they share an offset.
      const TwoPart<T> there =
          select(low != high, exp_.two_part_term(low, exp_.offset_for(high)), here);
      const TwoPart<T> moved = there * (select(rises, a.total(), b.total()) / here);
      into.max.set(group, high);
      into.winner.set(group, select(rises, b.winner, a.winner));
      into.sum.set(group, normalized(select(rises, b.sum, a.sum) + moved));
    });
  }

  template <int N>
  SC_INLINE Summary<T, N, kWinnerApart> summary(const Totals<T>& totals, RowGroup<N> group) const {
    const auto max = totals.max.get(group);
    return {max, totals.sum.get(group), kWinnerApart ? totals.winner.get(group) : exp_.winner(max)};
  }

 private:
  // Returns false if there was no guess, or it missed.
  template <bool kKeep>
  SC_SHARED bool sum_with_guess(Tile<T>& tile, Totals<T>& totals, OffsetChoice choice) const {
    // Other operations go on to read the input, which has to be masked for them.
    if (tile.has(kMask) && (!kKeep || kWinnerApart)) return false;
    const Strips<T> input = tile.read(kInput);
    const bool overwrites_input = tile.terms_in_output() && input.first == tile.terms().first;
    if ((kKeep && (choice == kOffsetOfMax || overwrites_input)) ||
        tile.strip_length() < 2 * kLanes<T>)
      return false;
    const Guess<T> guess(tile, exp_, input, !kWinnerApart);
    const int doubts = doubts_.load(std::memory_order_relaxed);
    if (!guess.is_likely()) {
      doubts_.store(doubts + 1, std::memory_order_relaxed);
      return false;
    }
    if (doubts > 0) doubts_.store(0, std::memory_order_relaxed);
    ExponentOffsets<T> offsets;
    const FlatTerms<T> flat(tile, input, kKeep);
    const bool is_flat = flat.applies() && !tile.has(kMask);
    if (!is_flat || kPurpose == kForLogsumexp) guess.set(tile, exp_, offsets);
    if (is_flat) {
      sum_flat<kKeep>(tile, flat, guess.offset(exp_), totals);
    } else {
      sum_terms<kKeep, kWinnerApart, true>(
          tile, exp_, input, tile.template read<std::uint8_t>(kMask), offsets, totals, totals.max);
    }
    if (!guess.held(tile, totals, kWinnerApart)) {
      doubts_.store(kMostDoubts, std::memory_order_relaxed);
      if constexpr (kKeep) tile.discard_staged_input();
      return false;
    }
    if constexpr (kPurpose == kForLogsumexp) complete_winners(tile, offsets, totals);
    if (kKeep && !tile.whole()) tile.kept_offset() = guess.k();
    if (choice == kOffsetOfMax || !tile.whole()) {
      each_group<T, 1>(tile.rows(), [&](RowGroup<1> group) {
        const V power = guess.correction(exp_, totals.max.get(group));
        totals.sum.set(group, scaled(totals.sum.get(group), power));
        if (kWinnerApart) totals.winner.set(group, scaled(totals.winner.get(group), power));
      });
    }
    return true;
  }

  template <bool kKeep>
  SC_INLINE void sum_flat(Tile<T>& tile, const FlatTerms<T>& flat, const ExponentOffset<T>& offset,
                          Totals<T>& totals) const {
    if constexpr (kKeep && !kWinnerApart) {
      // Probabilities need no row's own maximum, so that of the tile stands in for them all.
      const V highest(flat.template evaluate<true>(exp_, offset));
      each_group<T, 1>(tile.rows(), [&](RowGroup<1> group) { totals.max.set(group, highest); });
    } else {
      find_max(tile, totals.max);
      flat.template evaluate<false>(exp_, offset);
    }
    flat.template add_up<kWinnerApart>(totals);
  }

  SC_SHARED void shift(const Tile<T>& tile, const PerRow<T>& maxima,
                       ExponentOffsets<T>& offsets) const {
    offsets.are_shifted = true;
    each_group<T, 1>(tile.rows(), [&](RowGroup<1> group) {
      const V max = maxima.get(group);
      const ExponentOffset<T> offset = exp_.offset_for(max);
      offsets.set(group, offset);
      offsets.shift.set(group, offset.shift);
      offsets.max.set(group, max);
      offsets.shifted_max.set(group, exp_.shifted_max(max));
    });
  }

  // Sets what the rounding of each winner lost.
  SC_SHARED void complete_winners(const Tile<T>& tile, const ExponentOffsets<T>& offsets,
                                  Totals<T>& totals) const {
    each_group<T, kRowChains>(tile.rows(), [&, exp = exp_](auto group) {
      totals.winner.lo.set(
          group, exp.precise_winner_lo(totals.max.get(group), offsets.rounder.get(group)));
    });
  }

  Exp<T> exp_;
  // How many consecutive tiles had values too widely spread for a guess. After a few, or after a
  // single miss, the call makes no further guess. Threads may overwrite each other's counts, which
  // changes no result.
  static constexpr int kMostDoubts = 3;
  mutable std::atomic<int> doubts_{0};
};

}  // namespace
}  // namespace softmax_c
