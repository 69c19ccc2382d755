// One segment of one batch of rows, as the strips that passes run over.
#pragma once

#include "tiling/batch.h"
#include "tiling/reduction.h"

namespace softmax_c {
namespace {

template <class T>
class Tile {
  static constexpr int W = kLanes<T>;
  // The bytes that a pass writes while a prefetch is on its way, by the level that it is for.
  static constexpr Index kWriteLead[] = {2048, 8192};

 public:
  Tile(const Batch& batch, Index segment, char* scratch)
      : batch_(batch),
        plan_(batch.plan),
        scratch_(scratch),
        begin_(segment * plan_.segment_length),
        length_(std::min(plan_.segment_length, plan_.length - begin_)) {}

  int rows() const { return batch_.rows(); }
  Index length() const { return length_; }
  Index first_column() const { return begin_; }
  bool across() const { return plan_.across; }
  Index strips() const { return across() ? divide_up(rows(), W) : rows(); }
  Index strip_length() const { return across() ? length_ * W : length_; }
  bool has(Slot slot) const { return batch_.origin[slot] != nullptr; }
  // Whether the rows are whole. Then a later sweep meets this same tile, and all that it holds.
  bool whole() const { return plan_.segments == 1; }

  template <class E = T>
  SC_INLINE Strips<E> read(Slot slot) {
    if (!has(slot)) return {nullptr, 0};
    if constexpr (std::is_same_v<E, T>) {
      if (slot == kInput && edited_.first) return edited_;
    }
    if (!plan_.direct[slot] && !(staged_ & 1u << slot)) {
      move<kIntoTile, E>(slot);
      staged_ |= 1u << slot;
    }
    return plan_.direct[slot] ? in_place<E>(slot) : staging<E>(slot);
  }

  // Has read() copy the input in anew, if terms have taken the place of the last copy.
  void discard_staged_input() { staged_ &= ~(1u << kInput); }

  // Where to write an array. commit() completes the write.
  SC_INLINE Strips<T> destination(Slot slot) const {
    if (!has(slot)) return {nullptr, 0};
    return plan_.direct[slot] ? in_place<T>(slot) : staging<T>(slot);
  }

  bool terms_in_output() const { return plan_.terms_in_output; }
  // Where values wait between two passes on their way to the output. A large tile has no room in
  // cache for another copy. Where rows are short, rereading the output would stall: a row's last,
  // partial store covers the addresses of the next row's first load.
  SC_INLINE Strips<T> terms() const {
    return plan_.terms_in_output ? in_place<T>(kOutput) : staging<T>(kInput);
  }

  // Whether terms() are still there in a later sweep. A segment that keeps them is a single row,
  // and notes their exponent offset.
  bool keeps_terms() const { return whole() || plan_.terms_in_output; }
  T& kept_offset() const {
    return reinterpret_cast<T*>(batch_.scratch + plan_.kept_offsets)[begin_ / plan_.segment_length];
  }

  // Whether the tile has spare() memory, and exp is best taken over all its strips at once.
  bool has_short_strips() const { return plan_.short_strips; }
  // Room for a tile. The next read() or commit() may overwrite it.
  Strips<T> spare() const { return {reinterpret_cast<T*>(scratch_ + plan_.spare), plan_.pitch}; }
  bool is_dense(const Strips<T>& strips) const { return strips.pitch == strip_length(); }
  // Into how many equal runs a flat pass divides the tile. Where a column is contiguous in memory,
  // each run prefetches one.
  Index runs() const {
    const bool has_columns = across() && plan_.lines == 1 && !is_transposed(kInput);
    return has_columns && strips() % 4 == 0 ? length_ : 1;
  }

  // Where to write an edited input, which read() returns from then on.
  Strips<T> edit_input() { return edited_ = terms(); }

  SC_INLINE void commit(Slot slot) {
    if (has(slot) && !plan_.direct[slot]) move<kOutOfTile, T>(slot);
  }

  // A pass that is busy computing can fetch for free what comes after it: an array's part of the
  // next tile, or the part of an output that this one is about to write.
  SC_INLINE Lookahead next_tile(Slot slot) const {
    if (!whole()) return ahead(slot, (begin_ + length_) * batch_.step(slot));
    if (batch_.last) return ahead(slot, 0);
    return ahead(slot, plan_.lines > 1 ? plan_.lines * batch_.line_stride(slot)
                                       : rows() * batch_.row_stride(slot));
  }
  SC_INLINE Lookahead to_write(bool in_this_pass) const {
    const Index lead = in_this_pass && plan_.direct[kOutput] ? kWriteLead[plan_.prefetch_level] : 0;
    return ahead(kOutput, begin_ * batch_.step(kOutput) + lead);
  }

  // In the first sweep over a segment that keeps no terms, no output is due yet.
  bool writes_soon() const { return has(kOutput) && keeps_terms() && !streams(); }
  // What a pass that sums, and perhaps keeps its terms, prefetches beside the next input.
  SC_INLINE Lookahead next_output(bool keeps_terms) const {
    return writes_soon() ? to_write(keeps_terms && terms_in_output()) : next_tile(kInput);
  }

  // Calls visit(Strip) for each strip.
  template <class Visit>
  void each(const Visit& visit) const {
    plan_.across ? each_strip<true>(visit) : each_strip<false>(visit);
  }

  // The same for an elementwise operation, whose tile is a single strip.
  template <class Visit>
  SC_PASS void along(const Visit& given) const {
    const Visit visit = given;
    visit(Strip<T, false>{0, length_});
  }

  // Fills the output. formula_for(Strip) returns a function from At to values.
  template <int kChains = 4, class FormulaFor>
  void write(const FormulaFor& formula_for) const {
    const bool past_cache = streams() && length_ >= kVectorsWorthAligning * W;
    each([=, output = destination(kOutput)](auto strip) {
      strip.template write<kChains>(strip.of(output), past_cache, formula_for(strip));
    });
  }
  // Whether write() may bypass the cache, so that the output is not to be prefetched.
  bool streams() const { return plan_.streams; }

  // visit(Strip) gives totals lane by lane, and combine() adds two. keep(RowGroup, totals) then
  // receives those of a vector of rows.
  template <class Visit, class Combine, class Keep>
  void reduce(const Visit& visit, const Combine& combine, const Keep& keep) const {
    plan_.across ? reduce_across(visit, keep) : reduce_along(visit, combine, keep);
  }

  // The same where visit(Strip) gives a Reduced.
  template <class Record, class Visit>
  void reduce(PerGroup<Record>& found, const Visit& visit) const {
    reduce(visit, Plus(), [&](RowGroup<1> group, const Record& record) { found[group] = record; });
  }

 private:
  // Passes copy their functions, so that what these captured can stay in registers across stores.
  template <bool kAcross, class Visit>
  SC_PASS void each_strip(const Visit& given) const {
    const Visit visit = given;
    const Index count = kAcross ? divide_up(rows(), W) : rows();
    const Index length = kAcross ? length_ * W : length_;
    for (Index i = 0; i < count; ++i) visit(Strip<T, kAcross>{i, length});
  }

  template <class Visit, class Keep>
  SC_PASS void reduce_across(const Visit& given, const Keep& keep) const {
    const Visit visit = given;
    const Index count = divide_up(rows(), W), length = length_ * W;
    for (Index i = 0; i < count; ++i) keep(RowGroup<1>{i * W}, visit(Strip<T, true>{i, length}));
  }

  template <class Visit, class Combine, class Keep>
  SC_PASS void reduce_along(const Visit& given, const Combine& combine, const Keep& keep) const {
    const Visit visit = given;
    const Index length = length_, end = rows();
    decltype(visit(Strip<T, false>{})) totals[W];
    for (Index row = 0; row < end; row += W) {
      const Index count = std::min<Index>(W, end - row);
      Index i = 0;
      do totals[i] = visit(Strip<T, false>{row + i, length});
      while (++i < count);
      keep(RowGroup<1>{row}, fold_rows<W>(totals, static_cast<int>(count), combine));
    }
  }

  SC_SHARED Lookahead ahead(Slot slot, Index offset) const {
    const auto address = [](Index value) { return static_cast<std::uintptr_t>(value); };
    const Index row_stride = batch_.row_stride(slot), step = batch_.step(slot);
    const auto first = reinterpret_cast<std::uintptr_t>(batch_.origin[slot]) + address(offset);
    const CacheLevel level = plan_.prefetch_level;
    if (!plan_.across) return {first, address(row_stride), 0, level};
    if (whole() && length_ > kTallColumn && rows() > 2 * W) {
      // Scratch memory is in cache already, so these prefetches evict nothing.
      return {reinterpret_cast<std::uintptr_t>(scratch_), 0, 0, level};
    }
    if (plan_.lines > 1) {  // taken to fill their stretch of memory
      const Index strip_bytes = batch_.line_stride(slot) / (plan_.line_pitch / W);
      return {first, address(strip_bytes), address(strip_bytes / length_), level};
    }
    return {first, address(W * row_stride), address(is_transposed(slot) ? W * step : step), level};
  }

  // For a tile across the lanes.
  bool is_transposed(Slot slot) const {
    return std::abs(batch_.step(slot)) < std::abs(batch_.row_stride(slot));
  }

  template <class E>
  Strips<E> in_place(Slot slot) const {
    return {reinterpret_cast<E*>(batch_.origin[slot]) + begin_,
            batch_.row_stride(slot) / Index{sizeof(E)}};
  }

  template <class E>
  Strips<E> staging(Slot slot) const {
    return {reinterpret_cast<E*>(scratch_ + plan_.staging[slot]), plan_.pitch};
  }

  template <Direction kDirection, class E>
  SC_SHARED void move(Slot slot) const {
    const Strips<E> tile = staging<E>(slot);
    for (int i = 0; i < batch_.lines; ++i) {
      const Line line = batch_.line(i);
      const Strips<E> strips = {tile.first + line.first_row / W * tile.pitch, tile.pitch};
      move_line<kDirection>(slot, line[slot], strips);
    }
  }

  template <Direction kDirection, class E>
  SC_INLINE void move_line(Slot slot, Block block, const Strips<E>& tile) const {
    if (!plan_.flat[slot]) return move_pieces<kDirection>(slot, block, tile);
    block.data += begin_ * block.step;
    block.length = length_;
    move_block<kDirection>(slot, block, tile.first, tile.pitch);
  }

  // E is T, or a byte for the mask.
  template <Direction kDirection, class E>
  SC_INLINE void move_block(Slot slot, const Block& block, E* tile, Index pitch) const {
    if constexpr (std::is_same_v<E, T>) {
      const ElementType type = batch_.call.type[slot];
      if (type != kElementTypeOf<T>) {
        if (!plan_.across) return convert_along<kDirection>(type, block, tile, pitch);
        return convert_across<kDirection>(type, block, spare().first, tile, pitch);
      }
    }
    if (plan_.across) return move_across<kDirection, T, E>(block, tile, pitch);
    move_along<kDirection, E>(block, tile, pitch);
  }

  // A row that has several dimensions lies in runs of the innermost.
  template <Direction kDirection, class E>
  SC_SHARED void move_pieces(Slot slot, const Block& line, const Strips<E>& tile) const {
    const Dims& axis = batch_.call.axis;
    const int outer = axis.count - 2;
    const Index run = axis.size[outer + 1];
    for (Index done = 0; done < length_;) {
      Block piece = line;
      Index position = begin_ + done;
      piece.length = std::min(run - position % run, length_ - done);
      const Index runs_left = axis.size[outer] - position / run % axis.size[outer];
      for (int d = axis.count - 1; d >= 0; position /= axis.size[d--]) {
        piece.data += position % axis.size[d] * axis.stride[d][slot];
      }
      if (plan_.across) {
        move_block<kDirection>(slot, piece, tile.first + done * W, tile.pitch);
        done += piece.length;
        continue;
      }
      // Whole runs that follow each other go together, as if they were rows.
      const Index runs = piece.length < run ? 1 : std::min(runs_left, (length_ - done) / run);
      for (int row = 0; row < line.rows; ++row) {
        const Block block = {piece.at<char>(row, 0), axis.stride[outer][slot], line.step,
                             static_cast<int>(runs), piece.length};
        move_block<kDirection>(slot, block, tile.first + row * tile.pitch + done, run);
      }
      done += runs * piece.length;
    }
  }

  const Batch& batch_;
  const Plan& plan_;
  char* const scratch_;
  const Index begin_, length_;
  Strips<T> edited_ = {nullptr, 0};
  unsigned staged_ = 0;  // a bit for each slot that has been copied in
};

}  // namespace
}  // namespace softmax_c
