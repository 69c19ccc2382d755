// The one operation that softmax regression needs beside the losses'.
#pragma once

// clang-format off
#define SC_LINEAR_OPERATIONS(X) \
  X(Convert, NoParameters)
// clang-format on
