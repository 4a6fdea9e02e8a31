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

// Copies the distinct steps of `sorted`, but for NO_STEP. A first launch, with null `steps`, counts those of each warp
// from counts[1] on. The second sets counts[0] to their sum.
extern "C" __global__ void distinct_steps(const i64* sorted, i64 count, i64* counts, i64* steps) {
    const i64 share = (count + warp_count() - 1) / warp_count(), end = min(count, (warp_rank() + 1) * share);
    i64 used = 0;
    for (i64 other = lane(); other < warp_rank() && steps; other += WARP) used += counts[1 + other];
    used = warp_sum(used);
    for (i64 at = warp_rank() * share + lane(); at - lane() < end; at += WARP) {
        const bool is_new = at < end && sorted[at] != NO_STEP && (at == 0 || sorted[at] != sorted[at - 1]);
        const u32 lanes = __ballot_sync(ALL_LANES, is_new);
        if (is_new && steps) steps[used + __popc(lanes & lower_lanes())] = sorted[at];
        used += __popc(lanes);
    }
    if (!steps) counts[1 + warp_rank()] = used;
    else if (warp_rank() == warp_count() - 1) counts[0] = used;
}
