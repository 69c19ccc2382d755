// Takes the entries of short rows in descending order, with one row in each lane.
#pragma once

#include "tiling/rows.h"

namespace softmax_c {
namespace {

// Where a vector of rows begins in a tile that lies across the lanes. A column is one vector.
template <class T>
SC_INLINE T* columns_of(const Strips<T>& tile, RowGroup<1> group) {
  return tile.first + group.first / kLanes<T> * tile.pitch;
}

// The size of a copy of such a tile.
template <class T>
Index tile_copy_bytes(const Plan& plan) {
  return plan.lines * plan.line_pitch * plan.length * Index{sizeof(T)};
}

// Each step is one pass, which finds the largest entry that is left. NaN counts as -inf, and among
// equals the lower column comes first.
template <class T>
class Ranking {
  using V = Vec<T>;
  static constexpr int W = kLanes<T>;

 public:
  // What the last step took. Columns are small enough to be exact in T.
  PerRow<T> values, columns;

  // `memory` has tile_copy_bytes().
  SC_SHARED Ranking(const Rows<T>& rows, const Strips<T>& input, char* memory)
      : rows_(rows),
        length_(rows.plan().length),
        input_(input),
        left_{reinterpret_cast<T*>(memory), length_ * W} {
    rows_.template each<1>([this](RowGroup<1> group) {
      const T* const from = columns_of(input_, group);
      T* const to = columns_of(left_, group);
      for (Index i = 0, end = length_ * W; i < end; i += W) {
        const V x = V::load(from + i);
        select(x != x, V(-kInfinity<T>), x).store(to + i);
      }
      values.set(group, V(kInfinity<T>));
      columns.set(group, V(-1));
    });
  }

  SC_SHARED void step() {
    rows_.template each<1>([this](RowGroup<1> group) {
      T* const left = columns_of(left_, group);
      const V taken = columns.get(group);
      V best(-kInfinity<T>), best_column(-1), column(0);
      for (Index i = 0, end = length_ * W; i < end; i += W, column = column + V(1)) {
        const V x = select(column != taken, V::load(left + i), V(-kInfinity<T>));
        x.store(left + i);
        best_column = select(best < x, column, best_column);
        best = max(x, best);
      }
      const Mask<T> ran_out = best_column < V(0);
      if (any(ran_out)) best_column = select(ran_out, next_absent(group), best_column);
      values.set(group, best);
      columns.set(group, best_column);
    });
  }

 private:
  // The first column that was -inf from the start, and has not been taken yet.
  SC_INLINE V next_absent(RowGroup<1> group) const {
    const T* const input = columns_of(input_, group);
    const V absent(-kInfinity<T>);
    const V after = select(absent < values.get(group), V(-1), columns.get(group));
    V first(0), column(static_cast<T>(length_));
    for (Index i = (length_ - 1) * W; i >= 0; i -= W) {
      column = column - V(1);
      first = select(absent < V::load(input + i), first, select(after < column, column, first));
    }
    return first;
  }

  const Rows<T>& rows_;
  const Index length_;
  const Strips<T> input_, left_;
};

// Writes a value for each row into an array of E, `offset` bytes after the row's first element.
template <class E, class T>
SC_SHARED void write_as(const Rows<T>& rows, Slot slot, Index offset, const PerRow<T>& values) {
  rows.each_line([&](const Line& line) {
    const Block block = line[slot];
    E* const to = reinterpret_cast<E*>(block.data + offset);
    const T* const from = values.values + line.first_row;
    const Index stride = block.row_stride / Index{sizeof(E)};
    for (Index i = 0; i < block.rows; ++i) to[i * stride] = static_cast<E>(from[i]);
  });
}

}  // namespace
}  // namespace softmax_c
