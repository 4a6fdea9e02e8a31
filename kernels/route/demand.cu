// Updating demand and prices as routes are added and removed, and measuring the result. demand_cpu.py documents the
// kernels.
#include "route/demand.cuh"

constexpr int FIGURES = 6, MAX_OVERFLOW = 1;
constexpr int MEASURE_WARPS = 16;

extern "C" __global__ void reprice(STATE_PARAMETERS, double added_history) {
    const GridState state = STATE;
    for (i64 cell = thread_rank(); cell < layer_count * width * height; cell += thread_count()) {
        if (added_history && demand[cell] > capacity[cell]) history[cell] += added_history;
        reprice_cell(state, cell);
    }
}

extern "C" __global__ void occupy(STATE_PARAMETERS, const i64* steps, i64 count, i64 sign) {
    const GridState state = STATE;
    for (i64 i = thread_rank(); i < count; i += thread_count()) occupy_step(state, steps[i], sign);
}

// A block takes one part of a layer, and a share of the steps. Its sums are taken in a fixed order.
extern "C" __global__ void __launch_bounds__(MEASURE_WARPS * WARP)
    measure(STATE_PARAMETERS, const double* exact_capacity, const i64* lengths, const i64* via_counts,
            double demand_unit, const i64* steps, i64 count, bool* crowded, double* figures) {
    __shared__ double by_warp[FIGURES][MEASURE_WARPS];
    const GridState state = STATE;
    const int parts = gridDim.x / layer_count, layer = blockIdx.x / parts;
    const bool has_wires = state.layers[layer].axis != NO_WIRES, is_charged = params[CONGESTION] && layer > 0;
    double total = 0, worst = 0, on_open = 0, congestion = 0;
    for (i64 at = blockIdx.x % parts * blockDim.x + threadIdx.x; at < width * height; at += parts * blockDim.x) {
        const i64 cell = layer * width * height + at;
        const double tracks = demand[cell] * demand_unit, room = exact_capacity[cell];
        if (has_wires && tracks > room) {
            total += tracks - room, worst = fmax(worst, tracks - room);
            if (demand[cell] > capacity[cell]) on_open += tracks - room;
        }
        if (is_charged && (room > 0.001 || (tracks > 0 && room >= 0)))
            congestion += exp(fmin(room > 0.001 ? 0.5 * (tracks - room) : 1.5 * tracks, 600.0));
    }
    i64 length = 0, vias = 0;
    for (i64 i = thread_rank(); i < count; i += thread_count()) {
        const Cell low = state.cell(cell_of(steps[i]));
        if (axis_of(steps[i]) == VIA) vias += via_counts[low.layer];
        else length += lengths[kind_of(steps[i]) == X ? low.x : width + low.y];
        if (overflows(state, steps[i])) crowded[steps[i] >> NET_SHIFT] = true;
    }
    const double mine[FIGURES] = {total, worst, on_open, congestion, double(length), double(vias)};
    const auto combine = [](int figure, double value) {
        return figure == MAX_OVERFLOW ? warp_max(value) : warp_sum(value);
    };
#pragma unroll
    for (int figure = 0; figure < FIGURES; figure++) {
        const double combined = combine(figure, mine[figure]);
        if (lane() == 0) by_warp[figure][threadIdx.x / WARP] = combined;
    }
    __syncthreads();
    if (const int figure = threadIdx.x / WARP; figure < FIGURES) {
        const double combined = combine(figure, lane() < MEASURE_WARPS ? by_warp[figure][lane()] : 0);
        if (lane() == 0) figures[blockIdx.x * FIGURES + figure] = combined;
    }
}

__device__ inline int length_of(const Segment& segment) {
    return segment.high.layer - segment.low.layer + segment.high.x - segment.low.x + segment.high.y - segment.low.y;
}

// Reserves output for each segment's steps: places[i] is the start of segment i, and places[count] the total.
extern "C" __global__ void place_steps(const int* rows, i64 count, u64* places) {
    const i64 i = thread_rank();
    const u64 length = i < count ? length_of(reinterpret_cast<const Segment*>(rows)[i]) : 0;
    const u64 through = warp_prefix_sum(length);
    const u64 first = __shfl_sync(ALL_LANES, lane() == WARP - 1 ? atomicAdd(&places[count], through) : 0, WARP - 1);
    if (i < count) places[i] = first + through - length;
}

// Calls visit(row, position in that segment, step) for each step. Launch a thread for each segment.
template <class Visit>
__device__ inline void for_each_step(const int* rows, i64 count, const int* nets, i64 width, i64 height, Visit visit) {
    const Segment* const segments = reinterpret_cast<const Segment*>(rows);
    const int length = thread_rank() < count ? length_of(segments[thread_rank()]) : 0;
    load_balance(length, [&](bool valid, int owner, int position) {
        if (!valid) return;
        const i64 row = warp_rank() * WARP + owner;
        const Segment segment = segments[row];
        const Cell low = segment.low;
        const int axis = segment.high.x > low.x ? X : segment.high.y > low.y ? Y : LAYER;
        const i64 stride = axis == X ? height : axis == Y ? 1 : width * height;
        const i64 cell = (low.layer * width + low.x) * height + low.y + position * stride;
        const int kind = axis != LAYER ? axis : position ? STACKED_VIA : VIA;
        visit(row, position, i64(nets[segment.job]) << NET_SHIFT | cell << 2 | kind);
    });
}

extern "C" __global__ void expand(const int* rows, i64 count, const u64* places, const int* nets, i64 width, i64 height,
                                  i64 stacked, i64* steps) {
    for_each_step(rows, count, nets, width, height, [&](i64 row, int position, i64 step) {
        steps[places[row] + position] = stacked ? step : step - kind_of(step) + axis_of(step);
    });
}

extern "C" __global__ void occupy_segments(STATE_PARAMETERS, const int* rows, i64 count, const int* nets, i64 sign) {
    const GridState state = STATE;
    for_each_step(rows, count, nets, width, height, [&](i64, int, i64 step) { occupy_step(state, step, sign); });
}
