// Parallel smallest-last order: see peel in cpu.py. The rounds stay on the device, and each is a stretch of one queue.
// The order within a stretch depends on timing, but which vertices it holds does not.
#include <cooperative_groups.h>

#include "lists.cuh"

constexpr int UNBOUNDED = 0x7fffffff;

// What one step of the loop finds. Three take turns, so that one can be cleared while the others are read and written.
struct Tally {
    int queued;
    int least_degree;  // Counted down from UNBOUNDED, so that zero means none.
};

extern "C" __global__ void peel(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 vertices,
                                i64 exact_rounds, i64 share, int* degrees, int* queue, Tally* tallies, int* rounds,
                                int* limits) {
    int begin = 0, end = 0, round = 0, limit = -1, turn = 0, least_degree = 0;

    const auto enqueue = [&](int vertex, bool wanted) {
        const int slot = end + claim_slot(&tallies[turn].queued, wanted);
        if (wanted) queue[slot] = vertex, rounds[vertex] = round, limits[vertex] = limit;
    };
    const auto finish_step = [&] {
        const int next = (turn + 1) % 3;
        if (thread_rank() == 0) tallies[next] = {0, 0};
        cooperative_groups::this_grid().sync();
        end += load_fresh(&tallies[turn].queued);
        least_degree = UNBOUNDED - load_fresh(&tallies[turn].least_degree);
        turn = next;
    };
    const auto enqueue_all_within_limit = [&] {
        int least = UNBOUNDED;
        for (i64 first = warp_rank() * WARP; first < vertices; first += thread_count()) {
            const i64 vertex = first + lane();
            const int degree = vertex < vertices && rounds[vertex] < 0 ? degrees[vertex] : UNBOUNDED;
            enqueue(vertex, degree <= limit);
            least = min(least, degree);
        }
        least = UNBOUNDED - warp_min(least);
        if (lane() == 0 && least > load_fresh(&tallies[turn].least_degree)) atomicMax(&tallies[turn].least_degree, least);
        finish_step();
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
        // A degree passes through each value once, and that of a queued vertex is past the limit already.
        for (i64 place = begin + warp_rank(); place < end; place += warp_count()) {
            const int vertex = queue[place];
            const i64 row_end = indptr[vertex + 1];
            for (i64 first = indptr[vertex]; first < row_end; first += WARP) {
                const int neighbor = first + lane() < row_end ? indices[first + lane()] : -1;
                enqueue(neighbor, neighbor >= 0 && atomicSub(degrees + neighbor, 1) == limit + 1);
            }
        }
        begin = end;
        finish_step();
    }
}
