// Steiner trees, as `Trees` in grid_state.py holds them.
#include "maze/grid.cuh"

constexpr int SUBNET_NODES = 256;
constexpr int STEINER = -1;
constexpr int WARPS = 4;  // in a block, each with a tree of its own

struct Node {
    Cell cell;
    int parent;
};
