// The 8 bytes of a draw. They first hold its random number, as a double, and then the column that
// was drawn, as an int64. So the numbers take no memory beyond the result.
#pragma once

#include "core/call.h"

namespace softmax_c {

inline double read_number(const char* cell) {
  double number;
  std::memcpy(&number, cell, sizeof number);
  return number;
}

inline void write_column(char* cell, std::int64_t column) {
  std::memcpy(cell, &column, sizeof column);
}

}  // namespace softmax_c
