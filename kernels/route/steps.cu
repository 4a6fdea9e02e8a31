// Kernels over routes alone, with a thread for each step. steps_cpu.py documents them.
#include "route/steps.cuh"

// Other threads search the steps meanwhile. A marked via is the only step from its node, so they find the same.
extern "C" __global__ void mark_stacked(i64* all, i64 count, i64 width, i64 height) {
    const Steps steps = {all, count, int(width), int(height)};
    const i64 at = thread_rank();
    if (at >= count || kind_of(steps[at]) != VIA) return;
    const i64 node = steps[at] >> 2;
    if (at + 1 < count && steps[at + 1] >> 2 == node) return;
    if (steps.find(at, node - height, X) < 0 && steps.find(at, node - 1, Y) < 0) all[at] |= STACKED_VIA;
}

extern "C" __global__ void count_faults(const i64* all, i64 count, i64 width, i64 height, const i64* pin_nodes,
                                        i64 pin_count, int* faults) {
    const Steps steps = {all, count, int(width), int(height)};
    const i64 at = thread_rank();
    if (at >= count) return;
    int change = 1;
    for (i64 end = 2 * at; end < 2 * at + 2; end++) {
        const i64 node = steps.node_at(end);
        const Meeting meeting = steps.meeting(at, node);
        change += (meeting.degree == 1 && !Pins{pin_nodes, pin_count}.contains(node)) - (meeting.first_end == end);
    }
    if (change) atomicAdd(&faults[steps[at] >> NET_SHIFT], change);
}

extern "C" __global__ void find_starts(const i64* all, i64 count, i64 width, i64 height, bool* starts) {
    const Steps steps = {all, count, int(width), int(height)};
    const i64 at = thread_rank();
    if (at >= count) return;
    const int axis = axis_of(steps[at]);
    starts[at] = steps.find(at, (steps[at] >> 2) - steps.stride(axis), axis) < 0;
}

extern "C" __global__ void follow_runs(const i64* all, i64 count, i64 width, i64 height, const i64* firsts,
                                       i64 row_count, int* rows) {
    const Steps steps = {all, count, int(width), int(height)};
    const i64 row = thread_rank();
    if (row >= row_count) return;
    const i64 first = steps[firsts[row]];
    const int axis = axis_of(first);
    i64 node = first >> 2;
    for (i64 at = firsts[row]; at >= 0; at = steps.find(at, node, axis)) node += steps.stride(axis);
    reinterpret_cast<Segment*>(rows)[row] = {int(first >> NET_SHIFT), steps.point(first >> 2), steps.point(node)};
}
