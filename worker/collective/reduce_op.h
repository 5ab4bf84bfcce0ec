#pragma once

namespace rankrun {

// The numbers are part of the interface to modules.
enum class ReduceOp { Sum = 0, Product = 1, Min = 2, Max = 3, Average = 4 };

}  // namespace rankrun
