// Tiles that lie across the lanes. A column is one vector, and its number in the tile is small
// enough to be exact in T.
#pragma once

#include "tiling/rows.h"

namespace softmax_c {
namespace {

// Where a vector of rows begins in such a tile.
template <class T>
SC_INLINE T* columns_of(const Strips<T>& tile, RowGroup<1> group) {
  return tile.first + group.first / kLanes<T> * tile.pitch;
}

// Calls visit(Line, row, RowGroup) for each vector of rows, with the number that its first row has
// within the line.
template <class T, class Visit>
SC_INLINE void each_group_by_line(const Rows<T>& rows, const Visit& visit) {
  rows.each_line([&](const Line& line) {
    for (int row = 0; row < line.rows; row += kLanes<T>) {
      visit(line, row, RowGroup<1>{line.first_row + row});
    }
  });
}

// Writes a column for each row into an array of E, `offset` bytes after the row's first element.
template <class E, class T>
SC_NOINLINE void write_columns(const Rows<T>& rows, Slot slot, Index offset,
                               const PerRow<T>& columns) {
  rows.each_line([&](const Line& line) {
    const Block block = line[slot];
    E* const to = reinterpret_cast<E*>(block.data + offset);
    const T* const from = columns.values + line.first_row;
    const Index stride = block.row_stride / Index{sizeof(E)};
    for (Index i = 0; i < block.rows; ++i) to[i * stride] = static_cast<E>(from[i]);
  });
}

}  // namespace
}  // namespace softmax_c
