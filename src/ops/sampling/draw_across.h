// Draws from short rows, with one row in each lane. Sums have two parts, so that very unlikely
// entries keep their mass beside the winner.
#pragma once

#include "exponentials/row_totals.h"
#include "ops/sampling/filters.h"
#include "ops/sampling/ranking.h"

namespace softmax_c {
namespace {

template <class T>
class DrawAcross {
  using V = Vec<T>;
  static constexpr int W = kLanes<T>;

 public:
  // The same workspace holds first the ranking and then the terms.
  static Index workspace_bytes(const Plan& plan) { return tile_copy_bytes<T>(plan); }

  DrawAcross(Rows<T>& rows, Tile<T>& tile, const Filters<T>& filters)
      : rows_(rows),
        filters_(filters),
        end_(tile.length() * W),
        terms_{reinterpret_cast<T*>(rows.workspace()), end_},
        next_input_(tile.next_tile(kInput)) {
    find_max(tile, maxima_);
    input_ = tile.read(kInput);
  }

  // Gives kNoColumn for a row without a distribution.
  void draw(const PerRow<double>& uniforms, PerRow<T>& columns) {
    if (filters_.is_greedy) return find_largest(columns);
    const bool filtered = filters_.has_top_k || filters_.has_top_p || filters_.has_min_p;
    if (filtered) cut_to_top_k();
    if (filters_.has_top_p) cut_to_top_p();
    weigh(filtered, filters_.lowest_gap);

    TwoPartPerRow<T> shares;
    split(uniforms.values, shares.hi.values, shares.lo.values, rows_.count());
    // The draw is the last entry with any mass that begins at or before the target.
    rows_.template each<1>([&](RowGroup<1> group) {
      const T* const terms = columns_of(terms_, group);
      const TwoPart<T> total = totals_.get(group);
      TwoPart<T> past_target = scaled(shares.get(group) * total, V(-1));
      V drawn(kNoColumn), column(0);
      for (Index i = 0, end = end_; i < end; i += W, column = column + V(1)) {
        const V term = V::load(terms + i);
        drawn = select(V(0) < past_target.hi + past_target.lo, drawn,
                       select(term != V(0), column, drawn));
        past_target = past_target + term;
      }
      const V highest = maxima_.get(group), check = total.hi + (highest - highest);
      columns.set(group, select(check != check, V(kNoColumn), drawn));
    });
  }

 private:
  SC_SHARED void find_largest(PerRow<T>& columns) const {
    rows_.template each<1>([&](RowGroup<1> group) {
      const T* const input = columns_of(input_, group);
      const V highest = maxima_.get(group);
      V first(kNoColumn), column(static_cast<T>(end_ / W)), check = highest - highest;
      for (Index i = end_ - W; i >= 0; i -= W) {
        const V x = V::load(input + i);
        column = column - V(1);
        first = select(x != highest, first, column);
        check = check | keep(x != x, x);
      }
      columns.set(group, select(check != check, V(kNoColumn), first));
    });
  }

  // Rounds whole vectors of doubles to two parts of T.
  static SC_SHARED void split(const double* __restrict numbers, T* __restrict hi, T* __restrict lo,
                              Index count) {
    for (Index first = 0; first < count; first += W) {
      for (int i = 0; i < W; ++i) {
        hi[first + i] = static_cast<T>(numbers[first + i]);
        lo[first + i] = static_cast<T>(numbers[first + i] - hi[first + i]);
      }
    }
  }

  // Leaves the terms of the entries that are kept, with 0 for the others, and their totals.
  SC_SHARED void weigh(bool filtered, T lowest_gap) {
    rows_.template each<1>([this, filtered, lowest_gap, exp = filters_.exp](RowGroup<1> group) {
      const Strip<T, true> strip{group.first / W, end_};
      const T* const input = strip.of(input_);
      T* const terms = strip.of(terms_);
      const Lookahead next_input = next_input_;
      const V highest = maxima_.get(group);
      const V value = filtered ? cut_values_.get(group) : V(0);
      const V last_equal = filtered ? cut_columns_.get(group) : V(0);
      const auto offset = exp.offset_for(highest);
      TwoPart<T> total = exactly(V(0));
      V column(0);
      strip.template each<1>([&](auto at) {
        strip.prefetch(next_input, at);
        const V x = at.load(input);
        V term = exp.template term<false>(x, offset);
        if (filtered) {  // a NaN passes each of these
          term = select(x != value, term, select(last_equal < column, V(0), term));
          term = select(x < value, V(0), select(x - highest < V(lowest_gap), V(0), term));
          column = column + V(1);
        }
        at.store(terms, term);
        total = total + term;
      });
      totals_.set(group, normalized(total));
    });
  }

  // Without top_k, the cut keeps everything.
  SC_SHARED void cut_to_top_k() {
    if (!filters_.has_top_k) {
      return rows_.template each<1>([&](RowGroup<1> group) {
        cut_values_.set(group, V(-kInfinity<T>));
        cut_columns_.set(group, V(0));
      });
    }
    Ranking<T> ranking(rows_, input_, rows_.workspace());
    for (Index place = 0; place < filters_.top_k; ++place) ranking.step();
    rows_.template each<1>([&](RowGroup<1> group) {
      cut_values_.set(group, ranking.values.get(group));
      cut_columns_.set(group, ranking.columns.get(group));
    });
  }

  // Takes the entries in descending order, until no row lacks any mass.
  SC_SHARED void cut_to_top_p() {
    weigh(true, -kInfinity<T>);
    TwoPartPerRow<T> lacking;
    const TwoPart<T> share = in_two_parts<T>(filters_.share);
    Ranking<T> ranking(rows_, input_, rows_.workspace());
    bool lacks = true;
    for (Index place = 0; lacks && place < filters_.top_k; ++place) {
      ranking.step();
      lacks = false;
      rows_.template each<1>([&](RowGroup<1> group) {
        const TwoPart<T> before = place ? lacking.get(group) : share * totals_.get(group);
        const Mask<T> takes = V(0) < (place ? before.hi + before.lo : V(1));
        const V x = ranking.values.get(group);
        cut_values_.set(group, select(takes, x, cut_values_.get(group)));
        cut_columns_.set(group, select(takes, ranking.columns.get(group), cut_columns_.get(group)));
        const auto offset = filters_.exp.offset_for(maxima_.get(group));
        const TwoPart<T> after = before + -filters_.exp.template term<false>(x, offset);
        lacking.set(group, after);
        lacks |= any(V(0) < after.hi + after.lo);
      });
    }
  }

  const Rows<T>& rows_;
  const Filters<T>& filters_;
  const Index end_;  // of a strip
  Strips<T> input_;
  const Strips<T> terms_;
  const Lookahead next_input_;
  PerRow<T> maxima_;
  PerRow<T> cut_values_, cut_columns_;  // see Cut
  TwoPartPerRow<T> totals_;
};

}  // namespace
}  // namespace softmax_c
