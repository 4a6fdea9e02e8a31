// Makes a matching maximum, by growing trees from the unmatched vertices of both sides until they meet.
//
// The idea is that of ECL-MM (Akathoott and Burtscher, 2025). Here the whole search is one kernel, and a phase costs
// only what it touches:
// - Paths are flipped as soon as half of the trees have met, and the others grow on from where they are.
// - A tree that is gone is not cleared away; its claims lapse.
// - A vertex that ran into another tree is marked as stalled, and only those are looked at again after a flip.
// - The search ends when the trees of either side can grow no more.
#include "match/forest.cuh"

// A warp collects so many tips before it takes room for them in the next list.
constexpr int OUTBOX = 4 * WARP;

// An inner vertex or a root, from which its tree has yet to go on.
struct alignas(8) FrontierEntry {
    Vertex vertex, tree;
};

// A long row is read in pieces, a level later and by a warp each.
struct Piece {
    FrontierEntry tip;
    u32 number;
};
constexpr u32 WHOLE = ~0u;

struct alignas(16) Counters {
    u32 tips, pieces, meetings;
    u32 sides;  // Whose trees have tips or pieces left.
};
constexpr u32 ROW_TREES = 1, COL_TREES = 2;

struct Totals {
    u32 first_pairs, row_roots, added_pairs;
};

static_assert(sizeof(Node) == 16 && sizeof(FrontierEntry) == 8 && sizeof(Piece) == 16 && sizeof(Meeting) == 8 &&
              sizeof(Counters) == 16 && sizeof(Totals) <= 16, "cuda.py allocates these");

// One warp's part in the search. All its lanes call the methods together, except for those that are const.
struct Searcher {
    Bipartite graph;
    Forest forest;
    u32* stalled;  // a bit for each vertex
    int piece_size;
    Rounds<Counters> rounds;
    FrontierEntry* outbox;  // in shared memory
    // Where this round's findings go.
    FrontierEntry* next_tips;
    Piece* next_pieces;
    Meeting* next_meetings;
    int held = 0;
    u32 sides = 0;

    __device__ u32 side_of(Vertex tree) const { return graph.is_row(tree) ? ROW_TREES : COL_TREES; }

    __device__ void empty_outbox(u32 first) {
        for (int i = lane(); i < held; i += WARP) {
            next_tips[first + i] = outbox[i];
            sides |= side_of(outbox[i].tree);
        }
        held = 0;
        __syncwarp();
    }

    __device__ void push(bool wanted, FrontierEntry tip) {
        const u32 pushers = __ballot_sync(ALL_LANES, wanted);
        if (wanted) outbox[held + __popc(pushers & lower_lanes())] = tip;
        held += __popc(pushers);
        __syncwarp();
        if (held > OUTBOX - WARP)
            empty_outbox(__shfl_sync(ALL_LANES, lane() == 0 ? atomicAdd(&rounds.counters().tips, u32(held)) : 0, 0));
    }

    __device__ Counters finish_round() {
        empty_outbox(add_by_block(&rounds.counters().tips, held));
        const u32 rows = __syncthreads_or(sides & ROW_TREES) ? ROW_TREES : 0;
        const u32 cols = __syncthreads_or(sides & COL_TREES) ? COL_TREES : 0;
        if (threadIdx.x == 0 && (rows | cols)) atomicOr(&rounds.counters().sides, rows | cols);
        sides = 0;
        return rounds.finish();
    }

    __device__ void stall(FrontierEntry tip) const { atomicOr(&stalled[tip.vertex / 32], 1u << tip.vertex % 32); }

    __device__ bool meet(FrontierEntry tip, Vertex other_tree, Meeting meeting) const {
        if (!forest.join(tip.tree, other_tree)) return false;
        next_meetings[atomicAdd(&rounds.counters().meetings, 1u)] = meeting;
        return true;
    }

    struct Entries {
        Offset first, count;
    };

    __device__ Entries entries_of(Vertex v, const Node& node) const {
        const Offset* offsets = graph.offsets(v);
        if (sizeof(Offset) > sizeof(node.first_entry) || v + 1 == graph.rows || v + 1 == graph.vertices)
            return {offsets[0], offsets[1] - offsets[0]};
        return {Offset(node.first_entry), Offset(forest.nodes[v + 1].first_entry - node.first_entry)};
    }

    // The entries that a tip's tree may read next: none if it has met another, here or elsewhere. The tip was claimed
    // in an earlier round, so of two trees that claim the ends of a pair at least one sees the other.
    __device__ Entries entries_beyond(FrontierEntry tip) const {
        if (!forest.grows(tip.tree)) return {};
        const Vertex outer = tip.vertex == tip.tree ? tip.tree : forest.nodes[tip.vertex].mate;
        const Node node = forest.nodes[outer];
        const Entries entries = entries_of(outer, node);
        if (outer == tip.tree || forest.is_vacant(node)) return entries;
        if (!meet(tip, node.tree, {tip.vertex, outer})) stall(tip);
        return {};
    }

    __device__ void cut_into_pieces(FrontierEntry tip, u32 pieces) {
        const u32 first = pieces ? atomicAdd(&rounds.counters().pieces, pieces) : 0;
        if (pieces) sides |= side_of(tip.tree);
        share_entries(pieces, [&](bool valid, int owner, u32 number) {
            const Piece piece{tip_of(owner, tip), number};
            const u32 place = __shfl_sync(ALL_LANES, first, owner) + number;
            if (valid) next_pieces[place] = piece;
        });
    }

    __device__ static FrontierEntry tip_of(int owner, FrontierEntry tip) {
        return {__shfl_sync(ALL_LANES, tip.vertex, owner), __shfl_sync(ALL_LANES, tip.tree, owner)};
    }

    // Follows an edge from the tip's outer vertex to `w`, and returns whether that claimed it.
    __device__ bool follow(FrontierEntry tip, Vertex w) const {
        Node& node = forest.nodes[w];
        const Node seen = node;  // A stale copy only makes the exchange below fail.
        if (seen.tree == tip.tree || seen.tree == OFF_LIMITS) return false;
        const bool vacant = forest.is_vacant(seen);
        const Vertex holder = vacant ? atomicCAS(&node.tree, seen.tree, tip.tree) : seen.tree;
        const bool claimed = vacant && holder == seen.tree;
        if (claimed || (seen.mate == NOBODY && meet(tip, w, {w, NOBODY}))) node.parent = tip.vertex;
        else if (holder != tip.tree) stall(tip);
        return claimed;
    }

    __device__ void grow(bool valid, FrontierEntry tip, u32 piece) {
        Entries entries = valid ? entries_beyond(tip) : Entries{};
        if (piece != WHOLE && entries.count) {
            const Offset skipped = Offset(piece) * piece_size;
            entries = {entries.first + skipped, min(entries.count - skipped, Offset(piece_size))};
        }
        const bool is_long = entries.count > piece_size;
        if (__any_sync(ALL_LANES, is_long)) cut_into_pieces(tip, is_long ? (entries.count - 1) / piece_size + 1 : 0);
        share_entries(is_long ? 0 : int(entries.count), [&](bool valid, int owner, int position) {
            const FrontierEntry from = tip_of(owner, tip);
            const Offset first = __shfl_sync(ALL_LANES, entries.first, owner);
            // Outer vertices are on the side of their root.
            const Vertex w = valid ? graph.opposite(from.tree, graph.indices(from.tree)[first + position]) : NOBODY;
            push(valid && w != from.vertex && follow(from, w), {w, from.tree});
        });
    }

    __device__ void grow_level(const FrontierEntry* tips, u32 tip_count, const Piece* pieces, u32 piece_count) {
        distribute(tip_count, [&](bool valid, u32 i) { grow(valid, valid ? tips[i] : FrontierEntry{}, WHOLE); });
        for (i64 i = warp_count() - 1 - spread_warp_rank(); i < piece_count; i += warp_count())
            grow(lane() == 0, pieces[i].tip, pieces[i].number);
    }

    // Makes the nodes and the roots, and returns how many of these are rows.
    __device__ u32 plant(const u8* standing) {
        u32 row_roots = 0;
        for (i64 v = thread_rank(); v - lane() < graph.vertices; v += thread_count()) {
            bool is_root = false;
            if (v < graph.vertices) {
                const int mate = graph.mate(v);
                const bool settled = standing[v] == SETTLED;
                is_root = mate < 0 && !settled;
                const Vertex tree = settled ? OFF_LIMITS : is_root ? Vertex(v) : NOBODY;
                forest.nodes[v] = {tree, NOBODY, mate < 0 ? NOBODY : graph.opposite(v, mate), u32(*graph.offsets(v))};
                if (v % 16 == 0) forest.lives[v / 16] = GROWING;
                if (v % 32 == 0) stalled[v / 32] = 0;
            }
            row_roots += is_root && graph.is_row(v);
            push(is_root, {Vertex(v), Vertex(v)});
        }
        return warp_sum(row_roots);
    }

    __device__ void flip_paths(const Meeting* meetings, u32 count) const {
        for (i64 i = thread_rank(); i < 2 * i64(count); i += thread_count()) {
            const Meeting meeting = meetings[i / 2];
            const Vertex end = i % 2 ? meeting.ends[1] : meeting.ends[0];
            if (end != NOBODY) forest.augment(end);
            else forest.clear_low_bit(meeting.ends[0]);
        }
    }

    // May run beside flip_paths, which changes neither a node's tree nor whether that grows.
    __device__ void wake_stalled() {
        const i64 words = (i64(graph.vertices) + 31) / 32;
        for (i64 word = thread_rank(); word - lane() < words; word += thread_count()) {
            const u32 bits = word < words ? stalled[word] : 0;
            if (!__any_sync(ALL_LANES, bits)) continue;
            if (bits) stalled[word] = 0;
            share_entries(__popc(bits), [&](bool valid, int owner, int position) {
                u32 left = __shfl_sync(ALL_LANES, bits, owner);
                for (int i = 0; valid && i < position; i++) left &= left - 1;
                const Vertex v = (word - lane() + owner) * 32 + __ffs(left) - 1;
                const Vertex tree = valid ? forest.nodes[v].tree : NOBODY;
                push(valid && forest.grows(tree), {v, tree});
            });
        }
    }
};

// `tips` holds two lists of a tip for each vertex, and `pieces` two lists of `most_pieces`. A list has no vertex twice:
// a vertex is claimed once between flips, and only one that has had its turn can stall.
extern "C" __global__ void __launch_bounds__(BLOCK, 2)
    search(const Offset* row_ptr, const int* row_cols, const Offset* col_ptr, const int* col_rows, int* row_to_col,
           int* col_to_row, i64 rows, i64 cols, const u8* standing, Node* nodes, u32* lives, u32* stalled,
           FrontierEntry* tips, Piece* pieces, i64 most_pieces, i64 piece_size, Meeting* meetings, Counters* tallies,
           Totals* totals) {
    if (totals->first_pairs == min(rows, cols)) return;
    __shared__ FrontierEntry outboxes[BLOCK_WARPS][OUTBOX];
    const Bipartite graph{row_ptr, row_cols, col_ptr, col_rows, row_to_col, col_to_row, u32(rows), u32(rows + cols)};
    Searcher searcher{graph, {nodes, lives}, stalled, int(piece_size), Rounds<Counters>(tallies),
                      outboxes[threadIdx.x / WARP], tips};

    add_by_block(&totals->row_roots, searcher.plant(standing));
    Counters found = searcher.finish_round();
    // No more paths than this can be found, since each takes a root from either side.
    const u32 most_paths = min(totals->row_roots, found.tips - totals->row_roots);
    u32 flipped = 0, met = 0;
    for (int list = 0; flipped < most_paths; list ^= 1) {
        searcher.next_tips = tips + (list ^ 1) * (rows + cols);
        searcher.next_pieces = pieces + (list ^ 1) * most_pieces;
        searcher.next_meetings = meetings + met;
        searcher.grow_level(tips + list * (rows + cols), found.tips, pieces + list * most_pieces, found.pieces);
        found = searcher.finish_round();
        met += found.meetings;
        const bool exhausted = found.sides != (ROW_TREES | COL_TREES);
        if (exhausted && met == 0) break;  // One side's trees hold all that they can reach, and no way to the other.
        if (!exhausted && 2 * met < most_paths - flipped) continue;

        searcher.next_tips += found.tips;
        searcher.wake_stalled();
        searcher.flip_paths(meetings, met);
        found.tips += searcher.finish_round().tips;
        flipped += met;
        met = 0;
    }

    if (flipped == 0) return;
    if (thread_rank() == 0) totals->added_pairs = flipped;
    for (i64 v = thread_rank(); v < rows + cols; v += thread_count())
        if (nodes[v].mate != NOBODY) graph.mate(v) = graph.index_of(nodes[v].mate);
}
