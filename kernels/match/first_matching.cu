// A first matching, in rounds over the vertices that are still open.
//
// 1. A vertex with one choice left takes it, for as long as that makes headway (Karp and Sipser). This is never wrong.
// 2. A row takes its diagonal entry or the one beside it. Most solver matrices and many meshes are done here.
// 3. A vertex takes the neighbor of least degree among a few.
//
// A symmetric pattern is matched as an undirected graph, so that row v and column v share their fate. Each unmatched
// row then has an unmatched column next to it, and a short odd cycle is all that the search needs to join them.
#include "match/bipartite.cuh"

// A step ends with the first round that closes at most one in so many open vertices. The first round has a low bar,
// since leaves can be few and still set off an avalanche.
constexpr u32 LEAVES_HEADWAY = 200, FORCED_HEADWAY = 50, GUESSED_HEADWAY = 8;
// A vertex reads at most so many entries in a round, and guesses among the first few open neighbors.
constexpr int MOST_READS = 128;
constexpr int GUESS_AMONG = 4;
constexpr int READS_IN_FLIGHT = 4;

// Rounds are bound by latency, so a third block helps where a processor holds that many threads.
#if __CUDA_ARCH__ >= 800
#define BLOCKS_PER_PROCESSOR 3
#else
#define BLOCKS_PER_PROCESSOR 2
#endif

enum class Step { leaves, forced, diagonal, guessed, done };

__device__ inline Step step_after(Step step, u32 open, u32 closed) {
    if (closed == open) return Step::done;
    switch (step) {
        case Step::leaves: return closed > open / LEAVES_HEADWAY ? Step::forced : Step::diagonal;
        case Step::forced: return closed > open / FORCED_HEADWAY ? Step::forced : Step::diagonal;
        case Step::diagonal: return Step::guessed;
        default: return closed > open / GUESSED_HEADWAY ? Step::guessed : Step::done;
    }
}

struct Counters {
    u32 open;
};

__device__ inline u32 scramble(u32 x) {
    x = (x ^ x >> 16) * 0x9e3779b1u;
    x = (x ^ x >> 15) * 0x85ebca6bu;
    return x ^ x >> 13;
}

__device__ inline u8 standing_with(i64 degree) { return GUESSED + min(degree, i64(255 - GUESSED)); }

struct Matcher {
    Bipartite graph;
    bool symmetric;
    u8* standing;
    u32 pairs = 0;

    __device__ Vertex neighbor(Vertex v, int index) const { return symmetric ? index : graph.opposite(v, index); }

    // The lower vertex is locked first, so that of two who want each other one succeeds. Surveys look at standings,
    // never at mates, so a lock that is given back misleads nobody.
    __device__ bool pair_up(Vertex v, Vertex w, Standing closed) {
        const Vertex low = min(v, w), high = max(v, w);
        if (atomicCAS(&graph.mate(low), -1, graph.index_of(high)) != -1) return false;
        if (low != high && atomicCAS(&graph.mate(high), -1, graph.index_of(low)) != -1) {
            publish(&graph.mate(low), -1);
            return false;
        }
        standing[v] = standing[w] = closed;
        pairs += symmetric && v != w ? 2 : 1;
        return true;
    }

    // The diagonal entry, else the one that makes a 2 x 2 block with it. A long row is taken to ascend.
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
        return found < 0 ? NOBODY : neighbor(v, found);
    }

    struct Survey {
        Vertex neediest;
        Offset choices;  // Never too low: a stale standing is an open one, and unread entries count.
    };

    __device__ Survey survey(Vertex v, const int* entries, Offset degree, int enough, u32 salt) const {
        const u32 seed = scramble(v + salt);
        const int reads = min(degree, Offset(MOST_READS));
        Offset next = degree > enough ? seed % degree : 0;
        Vertex neediest = NOBODY;
        u32 least = ~0u;
        int read = 0, open = 0;
        while (read < reads && open < enough) {
            Vertex seen[READS_IN_FLIGHT];
            u32 standings[READS_IN_FLIGHT];
#pragma unroll
            for (int i = 0; i < READS_IN_FLIGHT; i++) {
                seen[i] = read + i < reads ? neighbor(v, entries[next]) : NOBODY;
                next = next + 1 < degree ? next + 1 : 0;
            }
#pragma unroll
            for (int i = 0; i < READS_IN_FLIGHT; i++) standings[i] = seen[i] == NOBODY ? SETTLED : standing[seen[i]];
#pragma unroll
            for (int i = 0; i < READS_IN_FLIGHT; i++) {
                if (standings[i] <= GUESSED) continue;
                open++;
                const u32 rank = standings[i] << 23 | scramble(seen[i] ^ seed) >> 9;
                neediest = rank < least ? seen[i] : neediest;
                least = min(least, rank);
            }
            read = min(read + READS_IN_FLIGHT, reads);
        }
        return {neediest, open + (degree - read)};
    }

    // Returns whether v is still open.
    __device__ bool take_turn(Vertex v, Step step, u32 salt) {
        if (standing[v] <= GUESSED) return false;
        if (step == Step::leaves && standing[v] != standing_with(1)) return true;
        if (step == Step::diagonal && !graph.is_row(v)) return true;
        const Offset* offsets = graph.offsets(v);
        const int* entries = graph.indices(v) + offsets[0];
        const Offset degree = offsets[1] - offsets[0];
        if (step == Step::diagonal) {
            const Vertex near = near_diagonal(v, entries, degree);
            return near == NOBODY || !pair_up(v, near, GUESSED);
        }
        const bool guess = step == Step::guessed;
        const Standing closed = guess ? GUESSED : SETTLED;
        const Survey found = survey(v, entries, degree, guess ? GUESS_AMONG : 2, salt);
        if (found.choices == 0) {
            standing[v] = closed;
            return false;
        }
        const bool acts = found.neediest != NOBODY && (guess || found.choices == 1);
        return !(acts && pair_up(v, found.neediest, closed));
    }
};

// `open` has room for all vertices.
extern "C" __global__ void __launch_bounds__(BLOCK, BLOCKS_PER_PROCESSOR)
    first_matching(const Offset* row_ptr, const int* row_cols, const Offset* col_ptr, const int* col_rows,
                   int* row_to_col, int* col_to_row, i64 rows, i64 cols, i64 symmetric, u8* standing, Vertex* open,
                   Counters* tallies, u32* pairs) {
    const Bipartite graph{row_ptr, row_cols, col_ptr, col_rows, row_to_col, col_to_row, u32(rows), u32(rows + cols)};
    Matcher matcher{graph, symmetric != 0, standing};
    Rounds<Counters> rounds(tallies);
    const i64 vertices = symmetric ? rows : rows + cols;

    // Each warp keeps its own open vertices, in the places of `open` that a grid-stride loop would give it.
    u32 kept = 0;
    Vertex* const own = open + warp_rank() * WARP;
    const auto place = [&](u32 k) -> Vertex& { return own[k / WARP * thread_count() + k % WARP]; };
    const auto keep = [&](bool wanted, Vertex v) {
        const u32 keepers = __ballot_sync(ALL_LANES, wanted);
        if (wanted) place(kept + __popc(keepers & lower_lanes())) = v;
        kept += __popc(keepers);
    };
    const auto count_open = [&] {
        add_by_block(&rounds.counters().open, kept);
        return rounds.finish().open;
    };

    // Turns are taken in a scrambled order. A sweep along a mesh would push every row the same way, and leave the
    // unmatched rows at one end and the unmatched columns at the other. Rows still go before columns, so that the cache
    // need hold the standings of one side only.
    const u32 strides = (vertices + thread_count() - 1) / thread_count(), row_strides = rows / thread_count();
    const u32 twist = scramble(warp_rank() + 1);
    for (u32 stride = 0; stride < strides; stride++) {
        const u32 turned = stride + twist / WARP;
        const u32 taken = stride < row_strides ? turned % row_strides : row_strides + turned % (strides - row_strides);
        const i64 v = taken * thread_count() + (thread_rank() ^ twist % WARP);
        Offset degree = 0;
        if (v < vertices) {
            degree = graph.offsets(v)[1] - graph.offsets(v)[0];
            graph.mate(v) = -1;
            standing[v] = degree ? standing_with(degree) : u8(SETTLED);
        }
        keep(degree > 0, v);
    }

    u32 before = count_open(), salt = 0;
    for (Step step = Step::leaves; step != Step::done; salt += 0x9e3779b9u) {
        const u32 held = kept;
        kept = 0;
        for (u32 k = lane(); k - lane() < held; k += WARP) {
            const Vertex v = k < held ? place(k) : NOBODY;
            keep(v != NOBODY && matcher.take_turn(v, step, salt), v);
        }
        const u32 after = count_open();
        step = step_after(step, before, before - after);
        before = after;
    }

    add_by_block(pairs, warp_sum(matcher.pairs));
    if (!symmetric) return;
    for (i64 v = thread_rank(); v < rows; v += thread_count()) {
        col_to_row[v] = row_to_col[v];
        standing[rows + v] = standing[v];
    }
}
