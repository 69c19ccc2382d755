// Draws from long rows, one at a time.
//
// A draw first chooses a block by its mass, and then an entry by its share of that block. Both
// searches add in double, so each entry keeps its probability however small it is. Where the
// filters leave few entries, those are collected instead, and the draw is among them.
#pragma once

#include "exponentials/row_totals.h"
#include "ops/sampling/nucleus.h"

namespace softmax_c {
namespace {

template <class T>
class DrawAlong {
  using V = Vec<T>;
  static constexpr int W = kLanes<T>;

 public:
  // The candidates come first, and then a mass for each block.
  static Index workspace_bytes(const Plan& plan, Index top_k) {
    return RowSearch<T>::bytes_for(plan, most_candidates(plan, top_k)) +
           divide_up(plan.length, block_length_for(plan)) * Index{sizeof(T)};
  }

  DrawAlong(Rows<T>& rows, const Filters<T>& filters, bool masked)
      : filters_(filters),
        most_(most_candidates(rows.plan(), filters.top_k)),
        search_(rows, most_),
        block_length_(block_length_for(rows.plan())),
        blocks_(divide_up(search_.length, block_length_)),
        block_masses_(
            reinterpret_cast<T*>(rows.workspace() + RowSearch<T>::bytes_for(rows.plan(), most_))) {
    // A top_k above 1 finds the maximum among its candidates, and needs this pass only for a mask.
    if (masked || !filters.has_top_k || filters.is_greedy) find_row_maxima(rows, maxima_);
  }

  // Returns kNoColumn for a row without a distribution.
  SC_SHARED Index draw(int row, double uniform) {
    search_.row = row;
    if (filters_.has_top_k && !filters_.is_greedy) return draw_from_top_k(uniform);
    if (!set_maximum(maxima_.values[row])) return kNoColumn;
    if (filters_.is_greedy) {
      const bool found = search_.collect(highest_, kInfinity<T>, 1) && search_.found.count > 0;
      return found ? search_.found.columns[0] : kNoColumn;
    }
    if (filters_.has_top_p) return draw_from_top_p(uniform);
    return draw_from_row({-kInfinity<T>, search_.length}, uniform);
  }

 private:
  // What an entry weighs, given the least value that the cut keeps at its place.
  struct Terms {
    static constexpr int kChains = kPrefersSmallCode ? 1 : 4;
    Exp<T> exp;
    V highest;
    SC_INLINE auto down_to(const V& least) const {
      return [exp = exp, offset = exp.offset_for(highest), least](const auto& x) {
        return select(x < least, V(0), exp.template term<false>(x, offset));  // NaN stays
      };
    }
  };
  struct Equals {
    static constexpr int kChains = 1;
    SC_INLINE auto down_to(const V& least) const {
      return [least](const auto& x) { return select(x != least, V(0), V(1)); };
    }
  };

  static Index most_candidates(const Plan& plan, Index top_k) {
    return top_k < plan.length ? top_k : Nucleus<T>::few(plan.length);
  }

  // Near the square root of the length, which makes the two scalar searches shortest.
  static Index block_length_for(const Plan& plan) {
    Index length = 64;
    while (length < kMaxBlockLength && length * length < plan.length) length *= 2;
    return length;
  }

  // Returns whether it is finite.
  bool set_maximum(T highest) {
    highest_ = highest;
    if (highest - highest != 0) return false;
    least_ = highest + filters_.lowest_gap;
    if (least_ - highest < filters_.lowest_gap && least_ > -kInfinity<T>)
      least_ = next_above(least_);
    return true;
  }

  Index draw_from_top_k(double uniform) {
    Candidates<T>& found = search_.found;
    if (!search_.collect_largest(filters_.top_k) || found.count == 0) return kNoColumn;
    if (found.count > filters_.top_k) search_.keep_largest(filters_.top_k);
    T highest = found.values[0];
    for (Index i = 1; i < found.count; ++i) highest = std::max(highest, found.values[i]);
    if (!set_maximum(highest)) return kNoColumn;
    const double total = weigh_candidates();
    if (filters_.has_top_p) found.keep_heaviest(filters_.share * total);
    return draw_from_candidates(uniform);
  }

  Index draw_from_top_p(double uniform) {
    Band<T> band;
    if (!Nucleus<T>(search_, filters_, highest_).narrow(band)) return kNoColumn;
    // The band's own mass is taken anew, so that a row of equal entries is cut exactly.
    const auto needed_from = [&](double band_mass) {
      return filters_.share * (band.mass_below + band_mass + band.mass_above) - band.mass_above;
    };
    if (band.low == band.high) {
      const Cut<T> all = {band.low, search_.length};
      weigh_blocks(Equals(), all);
      const double equals = total_mass(block_masses_, blocks_);
      const double term = first_lane(terms().down_to(V(band.low))(V(band.low)));
      const double needed = std::ceil(needed_from(equals * term) / term);
      const double share = (std::max(1.0, std::min(equals, needed)) - 0.5) / equals;
      return draw_from_row({band.low, pick(Equals(), all, share)}, uniform);
    }
    if (!search_.collect(band.low, band.high, most_) || search_.found.count == 0) return kNoColumn;
    const Cut<T> cut = search_.found.keep_heaviest(needed_from(weigh_candidates()));
    return band.high == highest_ ? draw_from_candidates(uniform) : draw_from_row(cut, uniform);
  }

  // Returns their total.
  SC_SHARED double weigh_candidates() {
    Candidates<T>& found = search_.found;
    weigh<1>(terms(), -kInfinity<T>, found.values, found.count, found.masses, nullptr);
    return total_mass(found.masses, found.count);
  }

  Index draw_from_candidates(double uniform) {
    Candidates<T>& found = search_.found;
    for (Index i = 0; filters_.has_min_p && i < found.count; ++i) {
      found.masses[i] *= static_cast<T>(found.values[i] >= least_);
    }
    const Index drawn = locate(found.masses, found.count, uniform);
    return drawn < 0 ? kNoColumn : found.columns[drawn];
  }

  SC_SHARED Index draw_from_row(Cut<T> cut, double uniform) {
    if (cut.value < least_) cut = {least_, search_.length};
    weigh_blocks(terms(), cut);
    return pick(terms(), cut, uniform);
  }

  Terms terms() const { return {filters_.exp, V(highest_)}; }

  // Sums the weights of `count` entries lane by lane, and also stores them if `weights` is given.
  template <int kChains, class Weight>
  static SC_INLINE V weigh(const Weight& weight, T least, const T* x, Index count, T* weights,
                           const Lookahead* ahead) {
    const auto weight_of = weight.down_to(V(least));
    const Strip<T, false> strip{0, count};
    V sum(0);
    strip.template each_long<kChains>([&](auto at) {
      if (ahead) strip.prefetch(*ahead, at);
      const auto these = weight_of(at.padded(at.load(x), V(-kInfinity<T>)));
      if (weights) at.store(weights, these);
      sum = sum + tree_sum<decltype(at)::kVectors>(these, 0);
    });
    return sum;
  }

  // The same for the block that begins at `column`. After the cut's column, entries that equal the
  // cut's value are left out.
  template <int kChains, class Weight>
  SC_INLINE V weigh_block(const Weight& weight, const Cut<T>& cut, const T* x, Index column,
                          T* weights, const Lookahead* ahead) const {
    const Index count = std::min(block_length_, search_.length - column);
    const Index with_equals = std::clamp<Index>(cut.column + 1 - column, 0, count);
    V sum(0);
    for (Index first = 0; first < count;) {
      const bool keeps_equals = first < with_equals;
      const Index end = keeps_equals ? with_equals : count;
      sum = sum + weigh<kChains>(weight, keeps_equals ? cut.value : above_cut_, x + first,
                                 end - first, weights ? weights + first : nullptr, ahead);
      first = end;
    }
    return sum;
  }

  template <class Weight>
  void weigh_blocks(const Weight& weight, const Cut<T>& cut) {
    above_cut_ = cut.column < search_.length ? next_above(cut.value) : cut.value;
    search_.rows.sweep([&](Tile<T>& tile) { weigh_tile(weight, cut, tile); });
  }

  template <class Weight>
  SC_PASS void weigh_tile(const Weight weight, const Cut<T> cut, Tile<T>& tile) const {
    const T* const x = search_.entries(tile);
    const Index begin = tile.first_column(), length = tile.length();
    T* masses = block_masses_ + begin / block_length_;
    Lookahead ahead = tile.next_tile(kInput);
    ahead.first += static_cast<std::uintptr_t>(search_.row) * ahead.strip_stride;
    for (Index first = 0; first < length; masses += W) {
      V sums[W];
      int count = 0;
      do {
        sums[count++] =
            weigh_block<Weight::kChains>(weight, cut, x + first, begin + first, nullptr, &ahead);
        first += block_length_;
        ahead.first += static_cast<std::uintptr_t>(block_length_) * sizeof(T);
      } while (count < W && first < length);
      At<T, 1, true>{0, count}.store(masses, fold_rows<W>(sums, count, Plus()));
    }
  }

  // After weigh_blocks(), the first column at which the cumulative weight exceeds this share.
  template <class Weight>
  SC_SHARED Index pick(const Weight& weight, const Cut<T>& cut, double share) {
    const Index block = locate(block_masses_, blocks_, share);
    if (block < 0) return kNoColumn;
    const Index begin = block * block_length_;
    const Index end = std::min(begin + block_length_, search_.length);
    T weights[kMaxBlockLength];
    search_.rows.sweep_in_order(begin, end, [&](Tile<T>& tile) {
      const T* const x = search_.entries(tile) + (begin - tile.first_column());
      weigh_block<1>(weight, cut, x, begin, weights, nullptr);
    });
    const Index within = locate(weights, end - begin, share);
    return within < 0 ? kNoColumn : begin + within;
  }

  const Filters<T>& filters_;
  const Index most_;
  RowSearch<T> search_;
  const Index block_length_, blocks_;
  T* const block_masses_;
  PerRow<T> maxima_;
  T highest_ = 0;    // the row's maximum
  T least_ = 0;      // the least value that min_p keeps
  T above_cut_ = 0;  // the least value that the cut keeps after its column
};

}  // namespace
}  // namespace softmax_c
