// The state of the grid, and the encoding of steps. grid_state.py describes both.
#include "maze/grid.cuh"

struct Layer {
    int axis, via_price, width, spacing;
};

struct GridState {
    int* wire;
    int* held_wire;
    int* via;
    int* demand;
    const float* capacity;
    float* history;
    const Layer* layers;
    const float* weights;
    const int* step_prices;
    const int* net_widths;
    const float* params;
    int layer_count, width, height;

    __device__ int index(Cell cell) const { return (cell.layer * width + cell.x) * height + cell.y; }
    __device__ Cell cell(int index) const { return {index / height / width, index / height % width, index % height}; }
    __device__ int stack_price(Cell cell) const { return via[index(cell)] - layers[cell.layer].via_price; }
};

// Kernels take the state's members as their first parameters, and rebuild it with STATE.
#define STATE_PARAMETERS                                                                                           \
    int *wire, int *held_wire, int *via, int *demand, const float *capacity, float *history,                       \
        const int *layers, const float *weights, const int *step_prices, const int *net_widths, const float *params, \
        i64 layer_count, i64 width, i64 height
#define STATE                                                                                                \
    GridState {                                                                                              \
        wire, held_wire, via, demand, capacity, history, reinterpret_cast<const Layer*>(layers), weights,    \
            step_prices, net_widths, params, int(layer_count), int(width), int(height)                        \
    }
