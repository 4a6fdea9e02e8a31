// Parallel smallest-last ordering. See peel in ordering_cpu.py. All rounds run in one launch, and each is a stretch of
// one queue. The order within a round depends on timing, but its set of vertices does not.
#include "color/structs.py"
#include "primitives/queue.cuh"
#include "primitives/rounds.cuh"

constexpr int UNBOUNDED = 0x7fffffff;

extern "C" __global__ void peel(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 vertices,
                                i64 exact_rounds, i64 share, int* degrees, int* queue, PeelCounters* counters,
                                int* rounds, int* limits) {
    Rounds<PeelCounters> steps(counters);
    int begin = 0, end = 0, round = 0, limit = -1, least_degree = 0;

    const auto enqueue = [&](int vertex, bool wanted) {
        const int slot = end + claim_slot(&steps.counters().queued, wanted);
        if (wanted) queue[slot] = vertex, rounds[vertex] = round, limits[vertex] = limit;
    };
    const auto finish_step = [&] {
        const PeelCounters found = steps.finish();
        end += found.queued;
        least_degree = UNBOUNDED - found.least_degree;
    };
    const auto enqueue_all_within_limit = [&] {
        int least = UNBOUNDED;
        for (i64 first = warp_rank() * WARP; first < vertices; first += thread_count()) {
            const i64 vertex = first + lane();
            const int degree = vertex < vertices && rounds[vertex] < 0 ? degrees[vertex] : UNBOUNDED;
            enqueue(vertex, degree <= limit);
            least = min(least, degree);
        }
        least = warp_min(least);
        if (lane() == 0) atomic_max(&steps.counters().least_degree, UNBOUNDED - least);
        finish_step();
    };

    // No vertex is queued twice: its degree reaches each value once, and that of a queued vertex is within the limit.
    const auto remove = [&](i64 entry, i64 row_end, int stride) {
        for (; __any_sync(ALL_LANES, entry < row_end); entry += stride) {
            const int neighbor = entry < row_end ? indices[entry] : -1;
            enqueue(neighbor, neighbor >= 0 && atomicSub(degrees + neighbor, 1) == limit + 1);
        }
    };

    while (end < vertices) {
        if (begin == end || (round >= exact_rounds && (end - begin) * share < vertices - end)) {
            limit++;
            enqueue_all_within_limit();
            if (begin == end) {
                limit = least_degree;
                enqueue_all_within_limit();
            }
        }
        round++;
        const int team = end - begin <= 2 * warp_count() ? WARP : 4, teams = int(thread_count()) / team;
        for (i64 place = i64(begin) + int(thread_rank()) / team; __any_sync(ALL_LANES, place < end); place += teams) {
            const int vertex = place < end ? queue[place] : 0;
            remove(indptr[vertex] + i64(lane() % team), place < end ? indptr[vertex + 1] : 0, team);
        }
        begin = end;
        finish_step();
    }
}
