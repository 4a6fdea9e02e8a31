// Demand and prices, a step or a cell at a time. demand_cpu.py documents the functions.
#include "primitives/load_balance.cuh"
#include "route/grid_state.cuh"
#include "route/steps.cuh"

constexpr int NO_WIRES = LAYER;
constexpr int CONGESTION = 0, PENALTY = 1, LAST_TRACK = 2, CLOSED_PRICE = 3, VIA_DEMAND = 4, SLOPE = 5;
constexpr float EXACT_PRICE = 1 << 24, MAX_PRICE = 1 << 29;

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

// A float holds no more than e**88, and `rounded` reaches MAX_PRICE before that.
__device__ inline float capped_exp(float exponent) { return expf(fminf(exponent, 80)); }

__device__ inline float congestion_increase(int demand, float capacity, int added) {
    if (capacity > 0.002f) return capped_exp(0.25f * (demand - capacity)) * (added == 1 ? 0.2840254f : 0.6487213f);
    const float first = added == 1 ? 2.117f : 4.481689f;
    return capacity < 0 ? 0 : demand > 0 ? capped_exp(0.75f * demand) * (first - 1) : first;
}

__device__ inline float surcharge(float over, const float* params, float history) {
    if (over > 0) return history + params[PENALTY] * (1 + params[SLOPE] * (over - 1));
    return params[LAST_TRACK] / (1 - over) + history / (1 - 0.5f * over);
}

__device__ inline int rounded(float price) {
    return price > EXACT_PRICE ? fminf(EXACT_PRICE * (1 + 0.5f * logf(price / EXACT_PRICE)), MAX_PRICE) : price + 0.5f;
}

__device__ inline void reprice_cell(const GridState& state, int here) {
    const Cell cell = state.cell(here);
    const Layer layer = state.layers[cell.layer];
    if (layer.axis == NO_WIRES) return;
    const Track track(state, cell);
    const int use = layer.width + layer.spacing, demand = state.demand[here];
    const float capacity = state.capacity[here];
    const int base = state.step_prices[layer.axis == X ? cell.x : state.width + cell.y];
    if (state.params[VIA_DEMAND] && !state.params[CONGESTION]) {
        float stack = 0;
        for (int side = track.stack_begin(); side < track.stack_end(); side++) {
            const int edge = here + side * track.stride, share = track.stack_share();
            const float over = (state.demand[edge] + share - state.capacity[edge]) / use;  // a closed edge adds nothing
            stack += share * surcharge(over, state.params, state.history[edge]) / use;
        }
        state.via[here] = layer.via_price + rounded(stack);
    }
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
        const float over = (demand - capacity) / use;
        extra = surcharge(over + 1, state.params, state.history[here]);
        held = surcharge(over, state.params, state.history[here]);
    }
    state.wire[here] = base + rounded(extra), state.held_wire[here] = base + rounded(held);
}

// Adds `sign` times the step to the demand. With a `sign` of 0, reprices the affected cells instead. Demand does not
// change during that launch, so threads that race on a cell write the same price.
__device__ inline void occupy_step(const GridState& state, i64 step, int sign) {
    const bool via_demand = state.params[VIA_DEMAND];
    const int here = cell_of(step), kind = kind_of(step);
    if (kind == VIA || (kind == STACKED_VIA && !via_demand)) return;
    const Cell cell = state.cell(here);
    const Layer layer = state.layers[cell.layer];
    if (layer.axis == NO_WIRES) return;
    const Track track(state, cell);
    const int begin = kind == STACKED_VIA ? track.stack_begin() : 0, end = kind == STACKED_VIA ? track.stack_end() : 1;
    const int use = kind == STACKED_VIA ? track.stack_share()
                                        : max(state.net_widths[step >> NET_SHIFT], layer.width) + layer.spacing;
    if (sign) {
        for (int edge = here + begin * track.stride; edge < here + end * track.stride; edge += track.stride)
            if (kind != STACKED_VIA || !isinf(state.capacity[edge])) atomicAdd(&state.demand[edge], sign * use);
    } else {
        for (int side = begin; side < end + via_demand; side++) reprice_cell(state, here + side * track.stride);
    }
}

__device__ inline int held_price(const GridState& state, i64 step) {
    const int here = cell_of(step), kind = kind_of(step);
    if (kind == VIA) return state.layers[state.cell(here).layer].via_price;
    return kind == STACKED_VIA ? state.via[here] : state.held_wire[here];
}

__device__ inline bool overflows(const GridState& state, i64 step) {
    const int here = cell_of(step);
    if (kind_of(step) == STACKED_VIA && state.params[VIA_DEMAND]) {
        const Track track(state, state.cell(here));
        const int before = here + track.stack_begin() * track.stride;
        return state.demand[here] > state.capacity[here] || state.demand[before] > state.capacity[before];
    }
    return axis_of(step) != VIA && state.demand[here] > state.capacity[here];
}
