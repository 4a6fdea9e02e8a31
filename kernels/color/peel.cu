// Parallel smallest-last order: see peel in cpu.py. The rounds stay on the device, and each is a stretch of one queue.
// The order within a stretch depends on timing, but which vertices it holds does not.
#include "primitives/barrier.cuh"
#include "primitives/queue.cuh"

constexpr int UNBOUNDED = 0x7fffffff;

// What one step of the loop finds. Three take turns, so that one can be cleared while the others are read and written.
struct Counters {
    int queued;
    int least_degree;  // Counted down from UNBOUNDED, so that zero means none.
};

extern "C" __global__ void peel(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 vertices,
                                i64 exact_rounds, i64 share, int* degrees, int* queue, Counters* tallies, int* rounds,
                                int* limits) {
    int begin = 0, end = 0, round = 0, limit = -1, turn = 0, least_degree = 0;

    const auto enqueue = [&](int vertex, bool wanted) {
        const int slot = end + claim_slot(&tallies[turn].queued, wanted);
        if (wanted) queue[slot] = vertex, rounds[vertex] = round, limits[vertex] = limit;
    };
    const auto finish_step = [&] {
        const int next = (turn + 1) % 3;
        if (thread_rank() == 0) tallies[next] = {0, 0};
        grid_sync();
        // One thread reads for its block, as loads of one address from the whole grid would queue up.
        __shared__ Counters found;
        if (threadIdx.x == 0) found = tallies[turn];
        __syncthreads();
        end += found.queued;
        least_degree = UNBOUNDED - found.least_degree;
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
        least = warp_min(least);
        if (lane() == 0) raise_to(&tallies[turn].least_degree, UNBOUNDED - least);
        finish_step();
    };

    // A degree passes through each value once, and that of a queued vertex is past the limit already.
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
