// Updating demand and prices as routes are added and removed. demand_cpu.py documents the kernels.
#include "route/grid_state.cuh"
#include "primitives/load_balance.cuh"

constexpr int NET_SHIFT = 33, VIA = LAYER, STACKED_VIA = 3, NO_WIRES = LAYER;
constexpr int CONGESTION = 0, PENALTY = 1, LAST_TRACK = 2, CLOSED_PRICE = 3;
constexpr float MAX_PRICE = 1 << 22;

__device__ inline int cell_of(i64 step) { return step >> 2 & 0x7fffffff; }
__device__ inline int kind_of(i64 step) { return step & 3; }

// Where a cell lies on its layer's track.
struct Track {
    int at, length, stride;

    __device__ Track(const GridState& state, Cell cell) {
        const bool along_x = state.layers[cell.layer].axis == X;
        at = along_x ? cell.x : cell.y, length = along_x ? state.width : state.height;
        stride = along_x ? state.height : 1;
    }

    // A stacked via adds stack_share() half tracks to the edges at offsets [begin, end) from the cell.
    __device__ int stack_begin() const { return at > 0 ? -1 : 0; }
    __device__ int stack_end() const { return at < length - 1 ? 1 : 0; }
    __device__ int stack_share() const { return at > 0 && at < length - 1 ? 1 : 2; }
};

__device__ inline float capped_exp(float exponent) { return exponent < 9 ? expf(exponent) : expf(9) * (exponent - 8); }

__device__ inline float congestion_increase(int demand, float capacity, int added) {
    if (capacity > 0.002f) return capped_exp(0.25f * (demand - capacity)) * (added == 1 ? 0.2840254f : 0.6487213f);
    return capacity < 0 ? 0 : capped_exp(0.75f * demand) * ((added == 1 ? 2.117f : 4.481689f) - (demand > 0));
}

__device__ inline float surcharge(float over, float penalty, float last_track, float history) {
    if (over > 0) return history + penalty * (0.75f + 0.25f * over);
    return last_track / (1 - over) + history / (1 - 0.5f * over);
}

__device__ inline int rounded(float price) { return fminf(price + 0.5f, MAX_PRICE); }

__device__ inline void reprice_cell(const GridState& state, int here) {
    const Cell cell = state.cell(here);
    const Layer layer = state.layers[cell.layer];
    if (layer.axis == NO_WIRES) return;
    const Track track(state, cell);
    const int use = layer.width + layer.spacing, demand = state.demand[here];
    const float capacity = state.capacity[here];
    const int base = state.step_prices[layer.axis == X ? cell.x : state.width + cell.y];
    if (isinf(capacity)) {
        const int closed = state.params[CLOSED_PRICE];
        state.held_wire[here] = base + (closed ? closed : int(fminf(state.params[PENALTY], MAX_PRICE)));
        state.wire[here] = closed ? base + closed : -1;
        return;
    }
    float extra, held;
    if (state.params[CONGESTION]) {
        const float weight = state.weights[cell.layer];
        extra = weight * congestion_increase(demand, capacity, 2);
        held = weight * congestion_increase(demand - use, capacity, 2);
        float stack = 0;
        for (int side = track.stack_begin(); side < track.stack_end(); side++) {
            const int edge = here + side * track.stride;
            stack += weight * congestion_increase(state.demand[edge], state.capacity[edge], track.stack_share());
        }
        state.via[here] = layer.via_price + rounded(stack);
    } else {
        const float over = (demand - capacity) / use, penalty = state.params[PENALTY];
        extra = surcharge(over + 1, penalty, state.params[LAST_TRACK], state.history[here]);
        held = surcharge(over, penalty, state.params[LAST_TRACK], state.history[here]);
    }
    state.wire[here] = base + rounded(extra), state.held_wire[here] = base + rounded(held);
}

extern "C" __global__ void reprice(STATE_PARAMETERS) {
    const GridState state = STATE;
    for (i64 cell = thread_rank(); cell < layer_count * width * height; cell += thread_count())
        reprice_cell(state, cell);
}

// Adds `sign` times the step to the demand. With a `sign` of 0, reprices the affected cells instead. Demand does not
// change during that launch, so threads that race on a cell write the same price.
__device__ inline void occupy_step(const GridState& state, i64 step, int sign) {
    const bool congestion = state.params[CONGESTION];
    const int here = cell_of(step), kind = kind_of(step);
    if (kind == VIA || (kind == STACKED_VIA && !congestion)) return;
    const Cell cell = state.cell(here);
    const Layer layer = state.layers[cell.layer];
    if (layer.axis == NO_WIRES) return;
    const Track track(state, cell);
    const int begin = kind == STACKED_VIA ? track.stack_begin() : 0, end = kind == STACKED_VIA ? track.stack_end() : 1;
    const int use = kind == STACKED_VIA ? track.stack_share()
                                        : max(state.net_widths[step >> NET_SHIFT], layer.width) + layer.spacing;
    if (sign)
        for (int side = begin; side < end; side++) atomicAdd(&state.demand[here + side * track.stride], sign * use);
    else
        for (int side = begin; side < end + congestion; side++) reprice_cell(state, here + side * track.stride);
}

extern "C" __global__ void occupy(STATE_PARAMETERS, const i64* steps, i64 count, i64 sign, const int* owners,
                                  const bool* chosen, i64 has_owners) {
    const GridState state = STATE;
    for (i64 i = thread_rank(); i < count; i += thread_count())
        if (!has_owners || chosen[owners[i]]) occupy_step(state, steps[i], sign);
}

extern "C" __global__ void add_prices(STATE_PARAMETERS, const i64* steps, i64 count, const int* owners, i64* totals) {
    const GridState state = STATE;
    for (i64 i = thread_rank(); i < count; i += thread_count()) {
        const int here = cell_of(steps[i]), kind = kind_of(steps[i]);
        const int price = kind == VIA ? state.layers[state.cell(here).layer].via_price
                                      : kind == STACKED_VIA ? via[here] : held_wire[here];
        atomicAdd(reinterpret_cast<u64*>(&totals[owners[i]]), u64(price));
    }
}

extern "C" __global__ void find_overflow(const int* demand, const float* capacity, const i64* steps, i64 count,
                                         const int* owners, int* cells) {
    for (i64 i = thread_rank(); i < count; i += thread_count()) {
        const int here = cell_of(steps[i]), kind = kind_of(steps[i]);
        if (kind != VIA && kind != STACKED_VIA && demand[here] > capacity[here]) atomicMax(&cells[owners[i]], here);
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
                                  i64* steps, int* owners) {
    for_each_step(rows, count, nets, width, height, [&](i64 row, int position, i64 step) {
        steps[places[row] + position] = step;
        owners[places[row] + position] = reinterpret_cast<const Segment*>(rows)[row].job;
    });
}

extern "C" __global__ void occupy_segments(STATE_PARAMETERS, const int* rows, i64 count, const int* nets, i64 sign) {
    const GridState state = STATE;
    for_each_step(rows, count, nets, width, height, [&](i64, int, i64 step) { occupy_step(state, step, sign); });
}
