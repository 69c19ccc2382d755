// Turns a one-hot distribution into labels, in the one pass that its check needs anyway.
//
// A row is one-hot if just one of its entries is not 0, and they sum to 1. Its label is then
// sum(entry column), which is exact as long as the compute type holds the columns' numbers.
#pragma once

#include "tiling/rows.h"

namespace softmax_c {
namespace {

template <class T>
struct Moments {
  Vec<T> nonzeros, sum, label;

  SC_INLINE Moments operator+(const Moments& other) const {
    return {nonzeros + other.nonzeros, sum + other.sum, label + other.label};
  }
};

template <int D, class T>
SC_INLINE void exchange(Moments<T>& a, Moments<T>& b) {
  exchange<D>(a.nonzeros, b.nonzeros);
  exchange<D>(a.sum, b.sum);
  exchange<D>(a.label, b.label);
}

template <class T>
class FindLabels {
  using V = Vec<T>;
  static constexpr int W = kLanes<T>, kChains = 4;

 public:
  static constexpr Tiling kTiling = kHeavyRows;
  using Parameters = FindLabelsParameters;

  struct Tally {
    bool has_zero_rows = false, has_other_rows = false;

    void merge(const Tally& other) {
      has_zero_rows |= other.has_zero_rows;
      has_other_rows |= other.has_other_rows;
    }
  };

  FindLabels(const Call&, const Parameters&) {}

  static void report(const Tally& tally, Parameters& parameters) {
    parameters.has_zero_rows = tally.has_zero_rows;
    parameters.has_other_rows = tally.has_other_rows;
  }

  void operator()(Rows<T>& rows, Tally& tally) const {
    RowMoments moments;
    rows.reduce(moments, gather, [&](RowMoments& into, const RowMoments& part) {
      for (RowGroup<1> group{0}; group.first < rows.count(); group.first += W) {
        into.set(group, into.get(group) + part.get(group));
      }
    });
    rows.each_line([&](const Line& line) { write_labels(line, moments, tally); });
  }

 private:
  struct RowMoments {
    PerRow<T> nonzeros, sum, label;

    SC_INLINE Moments<T> get(RowGroup<1> group) const {
      return {nonzeros.get(group), sum.get(group), label.get(group)};
    }
    SC_INLINE void set(RowGroup<1> group, const Moments<T>& moments) {
      nonzeros.set(group, moments.nonzeros);
      sum.set(group, moments.sum);
      label.set(group, moments.label);
    }
  };

  static SC_SHARED void gather(Tile<T>& tile, RowMoments& moments) {
    // Along a row, each element of a strip is a column. Across rows, each vector is one.
    const int per_column = tile.across() ? W : 1;
    alignas(kCacheLine) T offsets[kChains * W];
    for (int i = 0; i < kChains * W; ++i) offsets[i] = static_cast<T>(tile.across() ? i / W : i);
    const T first_column = static_cast<T>(tile.first_column()), step = T(W / per_column);
    const Lookahead next = tile.next_tile(kInput);
    tile.reduce(
        [=, &offsets, entries = tile.read(kInput)](auto strip) {
          Moments<T> lanes = {V(0), V(0), V(0)};
          V column(first_column);
          strip.template each_long<kChains>([&](auto at) {
            constexpr int N = decltype(at)::kVectors;
            strip.prefetch(next, at);
            const auto x = at.load(strip.of(entries));
            const V sum = tree_sum<N>(x, 0);
            const V label = fma(sum, column, tree_sum<N>(x * Vec<T, N>::load(offsets), 0));
            lanes = lanes + Moments<T>{count_where(x != V(0), V(0)), sum, label};
            column = column + V(N * step);
          });
          return lanes;
        },
        Plus(), [&](RowGroup<1> group, const Moments<T>& found) { moments.set(group, found); });
  }

  static SC_SHARED void write_labels(const Line& line, const RowMoments& moments, Tally& tally) {
    PerRow<T> labels;
    for (int row = 0; row < line.rows; row += W) {
      const Moments<T> found = moments.get(RowGroup<1>{line.first_row + row});
      const Mask<T> is_row = first_lanes<T>(std::min(W, line.rows - row));
      const V nonzeros = select(is_row, found.nonzeros, V(1));
      const V sum = select(is_row, found.sum, V(1));
      const Mask<T> is_zero_row = nonzeros < V(1);
      tally.has_zero_rows |= any(is_zero_row);
      tally.has_other_rows |= any(V(1) < nonzeros) || any(sum != nonzeros);
      labels.set(RowGroup<1>{row}, select(is_zero_row, V(-1), found.label));
    }
    if (tally.has_other_rows) return;  // their labels may be anything, and none will be used
    const Block column = line[Parameters::kLabel];
    convert_run(labels.values, 1, column.at<std::int64_t>(0, 0),
                column.row_stride / Index{sizeof(std::int64_t)}, line.rows);
  }
};

}  // namespace
}  // namespace softmax_c
