// Walking routes that are ascending arrays of steps. grid_state.py describes steps, and steps_cpu.py these functions.
#include "maze/grid.cuh"

constexpr int NET_SHIFT = 33, VIA = LAYER, STACKED_VIA = 3;
// Sorts after every step.
[[maybe_unused]] constexpr i64 NO_STEP = 0x7fffffffffffffff;

__device__ inline int cell_of(i64 step) { return step >> 2 & 0x7fffffff; }
__device__ inline int kind_of(i64 step) { return step & 3; }
__device__ inline int axis_of(i64 step) { return kind_of(step) == STACKED_VIA ? VIA : kind_of(step); }

__device__ inline i64 lower_bound(const i64* values, i64 count, i64 near, i64 key) {
    i64 low = near - 1, high = near, reach = 1;
    for (; low >= 0 && values[low] >= key; reach *= 2) high = low, low = max(low - reach, i64(-1));
    for (; high < count && values[high] < key; reach *= 2) low = high, high = min(high + reach, count);
    while (high - low > 1) {
        const i64 middle = (low + high) / 2;
        if (values[middle] < key) low = middle;
        else high = middle;
    }
    return high;
}

struct Pins {
    const i64* nodes;
    i64 count;

    __device__ bool contains(i64 node) const {
        i64 low = 0, high = count;
        while (low < high) {
            const i64 middle = (low + high) / 2;
            if (nodes[middle] < node) low = middle + 1;
            else high = middle;
        }
        return low < count && nodes[low] == node;
    }
};

struct Meeting {
    int degree;
    i64 first_end;
};

struct Steps {
    const i64* steps;
    i64 count;
    int width, height;

    __device__ i64 operator[](i64 at) const { return steps[at]; }
    __device__ int stride(int axis) const { return axis == X ? height : axis == Y ? 1 : width * height; }
    // An end is 2 * position + side.
    __device__ i64 node_at(i64 end) const { return (steps[end / 2] >> 2) + end % 2 * stride(kind_of(steps[end / 2])); }

    __device__ Cell point(i64 node) const {
        const int cell = node & 0x7fffffff;
        return {cell / height / width, cell / height % width, cell % height};
    }

    __device__ i64 find(i64 near, i64 node, int axis) const {
        const i64 at = lower_bound(steps, count, near, node * 4 + axis);
        return at < count && steps[at] >> 2 == node && axis_of(steps[at]) == axis ? at : -1;
    }

    __device__ Meeting meeting(i64 near, i64 node) const {
        const i64 at = lower_bound(steps, count, near, node * 4);
        Meeting found = {0, 2 * at};
        while (at + found.degree < count && steps[at + found.degree] >> 2 == node) found.degree++;
        for (int axis = Y; axis >= VIA; axis--) {
            const i64 before = find(at, node - stride(axis), axis);
            if (before >= 0) found = {found.degree + 1, 2 * before + 1};
        }
        return found;
    }
};
