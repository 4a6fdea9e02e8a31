// The constants of selection.py.
#include "route/structs.py"

[[maybe_unused]] constexpr int OVERFLOWING = 0, CLOSED_EDGES = 1, EXCESS = 2;
[[maybe_unused]] constexpr int EXPOSED = 1, EXPOSED_END = 2;
[[maybe_unused]] constexpr int LEAST_SIZE_CLASS = 6;
