// The grid of prices, and the list of output segments. jobs.py describes both.
#include "primitives/warp.cuh"

constexpr int LAYER = 0, X = 1, Y = 2;

struct Cell {
    int layer, x, y;

    __device__ Cell moved(int axis, int steps) const {
        return {layer + (axis == LAYER ? steps : 0), x + (axis == X ? steps : 0), y + (axis == Y ? steps : 0)};
    }
};

struct Grid {
    const int* wire;
    const int* via;
    const int* held_wire;
    const int* plain_via;  // or null
    const int* axes;
    int layers, width, height;

    __device__ i64 plane() const { return i64(width) * height; }
    __device__ i64 index(int layer, int x, int y) const { return (i64(layer) * width + x) * height + y; }
};

struct Span {
    int begin, end;
};

struct Segment {
    int job;
    Cell low, high;
};

// `count` keeps growing past `capacity`, so that the launcher learns how much room a second launch needs.
struct SegmentList {
    Segment* rows;
    u64* count;
    i64 capacity;

    __device__ void add(int job, Cell a, Cell b) const {
        const int rise = (b.layer - a.layer) + (b.x - a.x) + (b.y - a.y);
        if (rise == 0) return;
        const i64 row = atomicAdd(count, u64(1));
        if (row < capacity) rows[row] = rise > 0 ? Segment{job, a, b} : Segment{job, b, a};
    }
};
