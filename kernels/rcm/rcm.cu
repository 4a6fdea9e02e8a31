// Breadth-first search in the exact order of a sequential queue, with all levels in one launch.
//
// A new vertex belongs to its earliest neighbor in the queue, which an atomic minimum finds. Each warp has a stretch of
// the level. It counts the vertices that belong to it, a scan gives it room, and it writes them row by row.
#include "graph/entries.cuh"
#include "primitives/rounds.cuh"

// Levels up to this size are left to one block, whose barriers are cheaper than the grid's.
constexpr int NARROW = BLOCK;

struct Search {
    const Offset* indptr;
    const int* indices;
    int *order, *owners, *block_counts;
    int begin, end;

    // Replaces the level begin..end by the next. All threads of the first `blocks` blocks call this.
    __device__ void advance(int blocks) {
        __shared__ int warp_counts[BLOCK_WARPS];
        const auto sync = [&] { blocks == 1 ? __syncthreads() : grid_sync(); };
        const int warp = threadIdx.x / WARP, share = (end - begin - 1) / (blocks * BLOCK_WARPS) + 1;
        const i64 first = begin + warp_rank() * share, last = min(first + share, i64(end));
        const auto for_each_neighbor = [&](auto visit) {
            for (i64 base = first; base < last; base += WARP) {
                const int vertex = base + lane() < last ? order[base + lane()] : -1;
                const Offset row = vertex < 0 ? 0 : indptr[vertex];
                load_balance(vertex < 0 ? 0 : indptr[vertex + 1] - row, [&](bool valid, int owner, Offset position) {
                    const Offset entry = __shfl_sync(ALL_LANES, row, owner) + position;
                    visit(valid, valid ? indices[entry] : 0, int(base + owner));
                });
            }
        };

        // A vertex that was found before has an owner ahead of this level, and keeps it.
        int steps = 0, last_neighbor = -1, last_place = 0;
        for_each_neighbor([&](bool valid, int neighbor, int place) {
            if (valid) atomicMin(owners + neighbor, place);
            steps++, last_neighbor = valid ? neighbor : -1, last_place = place;
        });
        sync();

        // On a thin level a lane has one entry. Keeping it saves the later passes three dependent loads each.
        const auto revisit = [&](auto visit) {
            if (steps > 1) for_each_neighbor(visit);
            else visit(last_neighbor >= 0, last_neighbor, last_place);
        };
        int count = 0;
        revisit([&](bool valid, int neighbor, int place) {
            count += valid && load_volatile(owners + neighbor) == place;
        });
        count = warp_sum(count);
        if (lane() == 0) warp_counts[warp] = count;
        __syncthreads();
        const int other = lane() < BLOCK_WARPS ? warp_counts[lane()] : 0;
        int ahead = lane() < warp ? other : 0, total = warp_sum(other);
        if (blocks > 1) {
            if (threadIdx.x == 0) block_counts[blockIdx.x] = total;
            grid_sync();
            total = 0;
            for (int block = lane(); block < blocks; block += WARP) {
                total += block_counts[block];
                if (block < blockIdx.x) ahead += block_counts[block];
            }
            total = warp_sum(total);
        }

        int slot = end + warp_sum(ahead);
        revisit([&](bool valid, int neighbor, int place) {
            const bool owned = valid && load_volatile(owners + neighbor) == place;
            const u32 lanes = __ballot_sync(ALL_LANES, owned);
            if (owned) order[slot + __popc(lanes & lower_lanes())] = neighbor;
            slot += __popc(lanes);
        });
        begin = end, end += total;
        sync();
    }
};

// `order` starts with the sources. Their `owners` are -1, and all others are the largest int.
extern "C" __global__ void __launch_bounds__(BLOCK)
    visit_order(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 sources, int* owners,
                int* block_counts, int* level, int* order) {
    Search search{indptr, indices, order, owners, block_counts, 0, int(sources)};
    while (search.begin < search.end) {
        if (search.end - search.begin > NARROW) {
            search.advance(gridDim.x);
            continue;
        }
        if (blockIdx.x == 0) {
            while (search.begin < search.end && search.end - search.begin <= NARROW) search.advance(1);
            if (threadIdx.x == 0) level[0] = search.begin, level[1] = search.end;
        }
        grid_sync();
        search.begin = level[0], search.end = level[1];  // A wide level, with its barriers, precedes the next write.
    }
}

extern "C" __global__ void row_widths(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 rows,
                                      i64 entries, const int* __restrict__ places, int* widths) {
    for_each_entry(indptr, rows, entries, [&](int row, i64 entry) {
        const int width = places[row] - places[indices[entry]];
        if (width > 0) atomic_max(widths + row, width);
    });
}
