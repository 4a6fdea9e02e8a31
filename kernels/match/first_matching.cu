// An initial matching, found in rounds over the open vertices: those that are unmatched and may still have a choice.
//
// 1. A vertex with one choice left takes it (Karp and Sipser), which never makes the maximum smaller.
// 2. A row takes its diagonal entry or the one beside it. This completes most solver matrices and many meshes.
// 3. A vertex takes the neighbor of least degree among a few.
//
// A symmetric pattern is matched as an undirected graph, so row v is matched exactly if column v is. Each unmatched row
// then has an unmatched column next to it, and the search needs only a short odd cycle to join them.
//
// The rounds may also go on from a given matching. A choice that it forces need not be optimal, so no pair is settled.
#include "match/bipartite.cuh"

// A step ends with the first round that closes at most 1/CUTOFF of the open vertices. The first round needs less
// progress, because a few leaves can force a long chain of further matches.
constexpr u32 LEAVES_CUTOFF = 200, FORCED_CUTOFF = 50, GREEDY_CUTOFF = 8;
// In a round a vertex reads at most MAX_READS entries, and the greedy step picks among its first few open neighbors.
constexpr int MAX_READS = 128;
constexpr int GREEDY_CANDIDATES = 4;
constexpr int READS_IN_FLIGHT = 4;

// Rounds are latency-bound, so a third block helps on the GPUs whose multiprocessors can hold it.
#if __CUDA_ARCH__ >= 800
#define BLOCKS_PER_PROCESSOR 3
#else
#define BLOCKS_PER_PROCESSOR 2
#endif

enum class Step { leaves, forced, diagonal, greedy, done };

__device__ inline Step step_after(Step step, u32 open, u32 closed) {
    if (closed == open) return Step::done;
    switch (step) {
        case Step::leaves: return closed > open / LEAVES_CUTOFF ? Step::forced : Step::diagonal;
        case Step::forced: return closed > open / FORCED_CUTOFF ? Step::forced : Step::diagonal;
        case Step::diagonal: return Step::greedy;
        default: return closed > open / GREEDY_CUTOFF ? Step::greedy : Step::done;
    }
}

__device__ inline u32 scramble(u32 x) {
    x = (x ^ x >> 16) * 0x9e3779b1u;
    x = (x ^ x >> 15) * 0x85ebca6bu;
    return x ^ x >> 13;
}

__device__ inline u8 status_for_degree(i64 degree) { return TENTATIVE + min(degree, i64(255 - TENTATIVE)); }

struct Matcher {
    Bipartite graph;
    bool symmetric, has_start;
    u8* status;
    u32 pairs = 0;

    __device__ Vertex neighbor(Vertex v, int index) const { return symmetric ? index : graph.opposite(v, index); }

    // Locks the lower vertex first, so that one of two vertices that pick each other succeeds. Scans read statuses and
    // never mates, so a lock that is released again affects no other decision.
    __device__ bool pair_up(Vertex v, Vertex w, Status closed) {
        const Vertex low = min(v, w), high = max(v, w);
        if (atomicCAS(&graph.mate(low), -1, graph.index_of(high)) != -1) return false;
        if (low != high && atomicCAS(&graph.mate(high), -1, graph.index_of(low)) != -1) {
            store_volatile(&graph.mate(low), -1);
            return false;
        }
        status[v] = status[w] = closed;
        pairs += symmetric && v != w ? 2 : 1;
        return true;
    }

    // The diagonal entry, or else the one that makes a 2 x 2 block with it. Long rows are assumed to be sorted.
    __device__ Vertex near_diagonal(Vertex v, const int* entries, Offset degree) const {
        while (degree > WARP) {
            const Offset half = degree / 2;
            const bool above = entries[half] <= int(v);
            entries += above ? half : 0;
            degree = above ? degree - half : half;
        }
        int found = -1;
        for (int i = 0; i < degree; i++)
            if (entries[i] == v || (entries[i] == (v ^ 1) && found < 0)) found = entries[i];
        return found < 0 ? NO_VERTEX : neighbor(v, found);
    }

    struct Scan {
        Vertex best;
        Offset choices;  // An upper bound: stale statuses and unread entries count as open.
    };

    __device__ Scan scan_neighbors(Vertex v, const int* entries, Offset degree, int enough, u32 salt) const {
        const u32 seed = scramble(v + salt);
        const int reads = min(degree, Offset(MAX_READS));
        Offset next = degree > enough ? seed % degree : 0;
        Vertex best = NO_VERTEX;
        u32 least = ~0u;
        int read = 0, open = 0;
        while (read < reads && open < enough) {
            Vertex seen[READS_IN_FLIGHT];
            u32 statuses[READS_IN_FLIGHT];
#pragma unroll
            for (int i = 0; i < READS_IN_FLIGHT; i++) {
                seen[i] = read + i < reads ? neighbor(v, entries[next]) : NO_VERTEX;
                next = next + 1 < degree ? next + 1 : 0;
            }
#pragma unroll
            for (int i = 0; i < READS_IN_FLIGHT; i++) statuses[i] = seen[i] == NO_VERTEX ? SETTLED : status[seen[i]];
#pragma unroll
            for (int i = 0; i < READS_IN_FLIGHT; i++) {
                if (statuses[i] <= TENTATIVE) continue;
                open++;
                const u32 rank = statuses[i] << 23 | scramble(seen[i] ^ seed) >> 9;
                best = rank < least ? seen[i] : best;
                least = min(least, rank);
            }
            read = min(read + READS_IN_FLIGHT, reads);
        }
        return {best, open + (degree - read)};
    }

    // Returns whether v is still open.
    __device__ bool try_match(Vertex v, Step step, u32 salt) {
        if (status[v] <= TENTATIVE) return false;
        if (step == Step::leaves && status[v] != status_for_degree(1)) return true;
        if (step == Step::diagonal && !graph.is_row(v)) return true;
        const Offset* offsets = graph.offsets(v);
        const int* entries = graph.indices(v) + offsets[0];
        const Offset degree = offsets[1] - offsets[0];
        if (step == Step::diagonal) {
            const Vertex near = near_diagonal(v, entries, degree);
            return near == NO_VERTEX || !pair_up(v, near, TENTATIVE);
        }
        const bool greedy = step == Step::greedy;
        const Status closed = greedy || has_start ? TENTATIVE : SETTLED;
        const Scan found = scan_neighbors(v, entries, degree, greedy ? GREEDY_CANDIDATES : 2, salt);
        if (found.choices == 0) {
            status[v] = closed;
            return false;
        }
        const bool acts = found.best != NO_VERTEX && (greedy || found.choices == 1);
        return !(acts && pair_up(v, found.best, closed));
    }
};

// The search has not begun, so the list of open vertices borrows the memory of its frontier.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_PER_PROCESSOR)
    first_matching(const Offset* row_ptr, const int* row_cols, const Offset* col_ptr, const int* col_rows,
                   int* row_to_col, int* col_to_row, i64 rows, i64 cols, i64 symmetric, i64 has_start, u8* status,
                   FrontierEntry* frontier, Totals* totals) {
    const Bipartite graph{row_ptr, row_cols, col_ptr, col_rows, row_to_col, col_to_row, u32(rows), u32(rows + cols)};
    Matcher matcher{graph, symmetric != 0, has_start != 0, status};
    Rounds<u32> rounds(totals->open);
    const i64 vertices = symmetric ? rows : rows + cols;

    // Each warp keeps its own list of open vertices, in the slots that a grid-stride loop would give it.
    u32 kept = 0;
    Vertex* const own = reinterpret_cast<Vertex*>(frontier) + warp_rank() * WARP;
    const auto place = [&](u32 k) -> Vertex& { return own[k / WARP * thread_count() + k % WARP]; };
    const auto keep = [&](bool wanted, Vertex v) {
        const u32 keepers = __ballot_sync(ALL_LANES, wanted);
        if (wanted) place(kept + __popc(keepers & lower_lanes())) = v;
        kept += __popc(keepers);
    };
    const auto count_open = [&] {
        add_by_block(&rounds.counters(), kept);
        return rounds.finish();
    };

    // Vertices are processed in a shuffled order. In index order, every row of a mesh would match in the same
    // direction, leaving the unmatched rows and the unmatched columns at opposite ends. Rows still go before columns,
    // so that only one side's statuses need to be in the cache.
    const u32 strides = (vertices + thread_count() - 1) / thread_count(), row_strides = rows / thread_count();
    const u32 shuffle = scramble(warp_rank() + 1);
    for (u32 stride = 0; stride < strides; stride++) {
        const u32 turned = stride + shuffle / WARP;
        const u32 taken = stride < row_strides ? turned % row_strides : row_strides + turned % (strides - row_strides);
        const i64 v = taken * thread_count() + (thread_rank() ^ shuffle % WARP);
        Offset degree = 0;
        if (v < vertices && has_start && graph.mate(v) >= 0) {
            status[v] = TENTATIVE;
            matcher.pairs += graph.is_row(v);
        } else if (v < vertices) {
            degree = graph.offsets(v)[1] - graph.offsets(v)[0];
            graph.mate(v) = -1;
            status[v] = degree ? status_for_degree(degree) : u8(SETTLED);
        }
        keep(degree > 0, v);
    }

    u32 before = count_open(), salt = 0;
    for (Step step = Step::leaves; step != Step::done; salt += 0x9e3779b9u) {
        const u32 queued = kept;
        kept = 0;
        for (u32 k = lane(); k - lane() < queued; k += WARP) {
            const Vertex v = k < queued ? place(k) : NO_VERTEX;
            keep(v != NO_VERTEX && matcher.try_match(v, step, salt), v);
        }
        const u32 after = count_open();
        step = step_after(step, before, before - after);
        before = after;
    }

    add_by_block(&totals->first_pairs, warp_sum(matcher.pairs));
    if (!symmetric) return;
    for (i64 v = thread_rank(); v < rows; v += thread_count()) {
        col_to_row[v] = row_to_col[v];
        status[rows + v] = status[v];
    }
}
