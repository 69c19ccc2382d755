// Picks the largest entries out of one long row, without sorting it.
#pragma once

#include "exponentials/maximum.h"

namespace softmax_c {
namespace {

// The position of the lowest set bit, which is the exponent of that bit as a double.
SC_INLINE int lowest_bit(std::uint64_t bits) {
  const double power = static_cast<double>(bits & (0 - bits));
  std::memcpy(&bits, &power, sizeof bits);
  return static_cast<int>(bits >> 52) - 1023;
}

// One row of a batch that lies along the lanes. A whole tile must have been masked by find_max().
template <class T>
class RowSearch {
  using V = Vec<T>;
  static constexpr int W = kLanes<T>;
  static constexpr Index kMostAtOnce = 4 * W;  // candidates from one visit

 public:
  // The workspace that it takes to collect `most` entries.
  static Index bytes_for(const Plan& plan, Index most) {
    return Candidates<T>::bytes_for(capacity_for(plan, most));
  }

  RowSearch(Rows<T>& rows, Index most)
      : rows(rows),
        length(rows.plan().length),
        found(rows.workspace(), capacity_for(rows.plan(), most)) {}

  Rows<T>& rows;
  const Index length;
  Candidates<T> found;
  int row = 0;

  // The row's part of a tile.
  SC_SHARED const T* entries(Tile<T>& tile) const {
    reapply_mask(tile);
    return Strip<T, false>{row, 0}.of(tile.read(kInput));
  }

  // Collects the entries in [low, high], but never -inf. If room runs out, some that are not among
  // the `most` largest are dropped. Returns false if the row has a NaN.
  SC_SHARED bool collect(T low, T high, Index most) {
    found.count = 0;
    T floor = low > -kLargest<T> ? next_below(low) : -kInfinity<T>;
    bool defined = true;
    rows.sweep_in_order(0, length, [&](Tile<T>& tile) {
      const T* const x = entries(tile);
      const Index first = tile.first_column();
      V lowest(floor);
      const V highest(high);
      Strip<T, false>{row, tile.length()}.each_long([&](auto at) {
        const auto all = at.padded(at.load(x), lowest);
        const std::uint64_t hits = lane_bits(max(lowest, all) != lowest);  // NaN is one
        if (!hits) return;
        const std::uint64_t wanted = hits & ~lane_bits(highest < all);
        if (!wanted) return;
        defined &= append(x + at.index, first + at.index, wanted);
        if (found.count + kMostAtOnce > found.capacity) {
          // A later entry has to beat those that stay, since it loses a tie.
          lowest = V(floor = found.keep_largest(most).value);
        }
      });
    });
    return defined;
  }

  // Collects the k largest entries, and a few more.
  bool collect_largest(Index k) { return collect(lower_bound(k), kInfinity<T>, k); }

 private:
  static Index capacity_for(const Plan& plan, Index most) {
    return std::min(4 * most, std::max(most, plan.length)) + 2 * kMostAtOnce;
  }

  SC_INLINE bool append(const T* x, Index first_column, std::uint64_t lanes) {
    bool defined = true;
    Index count = found.count;
    for (; lanes; lanes &= lanes - 1) {
      const int lane = lowest_bit(lanes);
      const T value = found.values[count] = x[lane];
      found.columns[count] = first_column + lane;
      count += value == value;
      defined &= value == value;
    }
    found.count = count;
    return defined;
  }

  // A value that at least k entries reach, and typically 1.4 k. The row is dealt round-robin into
  // 2k groups, and this is the k-th largest of their maxima. That also works well for a sorted row.
  SC_SHARED T lower_bound(Index k) {
    const Index groups = divide_up(2 * k, W) * W;
    if (groups > length) return -kInfinity<T>;
    T* const maxima = found.values;
    for (Index i = 0; i < groups; i += W) V(-kInfinity<T>).store(maxima + i);
    rows.sweep_in_order(0, length, [&](Tile<T>& tile) {
      const T* const x = entries(tile);
      const Index last = (tile.length() / groups - 1) * groups;  // a bound may ignore what follows
      for (Index first = 0; first <= last; first += 8 * groups) {
        const T* deals[8];
        SC_UNROLL(j, 8, deals[j] = x + std::min(first + j * groups, last));
        for (Index i = 0; i < groups; i += W) {
          Vec<T, 8> dealt;
          SC_UNROLL(j, 8, dealt.part[j] = Simd<T>::load(deals[j] + i));
          const V highest = max_of_parts(dealt), before = V::load(maxima + i);
          select(before < highest, highest, before).store(maxima + i);  // never NaN
        }
      }
    });
    found.count = groups;
    return groups <= 4 * W ? kth_largest_of_few(maxima, groups, k) : found.kth_largest(k);
  }

  // The largest value that at least k reach. It compares all pairs, and so has no branch.
  static SC_INLINE T kth_largest_of_few(const T* values, Index count, Index k) {
    V best(-kInfinity<T>);
    for (Index i = 0; i < count; i += W) {
      const V these = V::load(values + i);
      V smaller(0);
      for (Index j = 0; j < count; ++j) smaller = count_where(V(values[j]) < these, smaller);
      best = select(V(static_cast<T>(count - k)) < smaller, best, max(these, best));
    }
    return first_lane(fold_lanes<W / 2>(&best, 1, Larger()));
  }
};

}  // namespace
}  // namespace softmax_c
