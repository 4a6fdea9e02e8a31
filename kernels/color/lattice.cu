// Periodic colorings of structured grids. lattice.py has the method, and lattice_cpu.py documents each pass.
#include "primitives/warp.cuh"
#include "color/structs.py"

constexpr int BLOCK = 256;

// A warp for each part, and a lane for each pair of rows. A single graph has no `starts`.
extern "C" __global__ void are_mirrored(const Offset* __restrict__ indptr, const int* __restrict__ indices,
                                        i64 vertices, const int* __restrict__ starts, i64 parts, bool* mirrored) {
    for (i64 part = warp_rank(); part < parts; part += warp_count()) {
        const i64 first = starts ? starts[part] : 0, last = (starts ? starts[part + 1] : vertices) - 1;
        bool alike = false;
        if (last > first) {
            const i64 distance = lane() * (last - first) / (2 * WARP - 1);
            const Offset begin = indptr[first + distance], length = indptr[first + distance + 1] - begin;
            const Offset image_end = indptr[last - distance + 1];
            alike = length > 0 && length == image_end - indptr[last - distance] &&
                    indices[begin] - first == last - indices[image_end - 1];
        }
        alike = __all_sync(ALL_LANES, alike);
        if (lane() == 0) mirrored[part] = alike;
    }
}

// One block. `found` gets the matrix's height and width, and then its items if there is `room` for them.
extern "C" __global__ void corner_rows(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 first,
                                       i64 room, int* __restrict__ found) {
    __shared__ int width;
    const i64 height = i64(indptr[1] - indptr[0]) + 1;
    const auto bounds_of = [&](i64 row) { return indptr + (row == 0 ? 0 : indices[indptr[0] + row - 1] - first); };
    if (threadIdx.x == 0) width = 0;
    __syncthreads();
    for (i64 row = threadIdx.x; row < height; row += BLOCK)
        atomicMax(&width, int(bounds_of(row)[1] - bounds_of(row)[0]));
    __syncthreads();
    if (threadIdx.x == 0) found[0] = height, found[1] = width;
    if (height * width > room) return;
    for (i64 item = threadIdx.x; item < height * width; item += BLOCK) {
        const Offset* const bounds = bounds_of(item / width);
        const i64 entry = bounds[0] + item % width;
        found[2 + item] = entry < bounds[1] ? indices[entry] - first : -1;
    }
}

extern "C" __global__ void apply_formula(Lattice lattice, i64 vertices, int* __restrict__ colors, bool* used) {
    constexpr int MAX_AXES = sizeof(lattice.sides) / sizeof(int);
    for (i64 vertex = thread_rank(); vertex < vertices; vertex += thread_count()) {
        u32 rest = vertex, sum = 0;
#pragma unroll
        for (int axis = 0; axis < MAX_AXES; axis++) {
            if (axis >= lattice.axes) break;
            sum += rest % lattice.sides[axis] % lattice.periods[axis] * lattice.weights[axis];
            rest /= lattice.sides[axis];
        }
        const int color = colors[vertex] = sum % lattice.colors;
        if (!used[color]) used[color] = true;
    }
}

// Each row has 2**`lane_bits` threads.
extern "C" __global__ void check_neighbors(const Offset* __restrict__ indptr, const int* __restrict__ indices,
                                           i64 vertices, i64 first, const int* __restrict__ colors, bool* conflict,
                                           i64 lane_bits) {
    const int lanes = 1 << lane_bits;
    for (i64 vertex = thread_rank() >> lane_bits; vertex < vertices; vertex += thread_count() >> lane_bits) {
        const int own = colors[vertex], degree = indptr[vertex + 1] - indptr[vertex];
        const int* const neighbors = indices + indptr[vertex];
        bool found = false;
#pragma unroll 4
        for (int place = threadIdx.x & (lanes - 1); place < degree; place += lanes)
            found |= colors[neighbors[place] - first] == own;
        if (found) *conflict = true;
    }
}

// A warp for each row, with a bit for each color that the row has shown so far.
extern "C" __global__ void __launch_bounds__(BLOCK)
    check_rows(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 rows, i64 first,
               const int* __restrict__ colors, bool* conflict) {
    __shared__ u32 seen_by_warp[BLOCK / WARP][WARP];
    u32* const seen = seen_by_warp[threadIdx.x / WARP];
    for (i64 row = warp_rank(); row < rows; row += warp_count()) {
        seen[lane()] = 0;
        __syncwarp();
        for (i64 entry = i64(indptr[row]) + lane(); entry < indptr[row + 1]; entry += WARP) {
            const int color = colors[indices[entry] - first];
            if (atomicOr(seen + color / 32, 1u << color % 32) >> color % 32 & 1) *conflict = true;
        }
        __syncwarp();
    }
}
