// Makes a matching maximum, by growing alternating trees from the unmatched vertices of both sides until they meet.
//
// The idea is that of ECL-MM (Akathoott and Burtscher, 2025). Here the whole search is one kernel, and a phase costs
// only as much as the vertices that it visits:
// - Paths are flipped as soon as half of the trees have met. The other trees keep their vertices and grow on.
// - A dead tree is not cleared. Its vertices simply count as unclaimed.
// - A vertex that ran into another tree is marked as stalled, and only stalled vertices are revisited after a flip.
// - The search ends when the trees of either side cannot grow.
#include "match/forest.cuh"

// A warp buffers this many entries in shared memory before it appends them to the next frontier.
constexpr int WARP_QUEUE_SIZE = 4 * WARP;

// In place of a chunk's number.
constexpr u32 WHOLE_ROW = ~0u;
// The bits of LevelCounters::sides.
constexpr u32 ROW_TREES = 1, COL_TREES = 2;

// One warp's state in the search. All its lanes must call the non-const methods together.
struct Searcher {
    Bipartite graph;
    Forest forest;
    u32* stalled;  // a bit for each vertex
    int chunk_size;
    Rounds<LevelCounters> rounds;
    FrontierEntry* warp_queue;  // in shared memory
    // The output of this level.
    FrontierEntry* next_frontier;
    RowChunk* next_chunks;
    Meeting* next_meetings;
    int queued = 0;
    u32 sides = 0;

    __device__ u32 side_of(Vertex tree) const { return graph.is_row(tree) ? ROW_TREES : COL_TREES; }

    __device__ void flush(u32 first) {
        for (int i = lane(); i < queued; i += WARP) {
            next_frontier[first + i] = warp_queue[i];
            sides |= side_of(warp_queue[i].tree);
        }
        queued = 0;
        __syncwarp();
    }

    __device__ void push(bool wanted, FrontierEntry item) {
        const u32 pushers = __ballot_sync(ALL_LANES, wanted);
        if (wanted) warp_queue[queued + __popc(pushers & lower_lanes())] = item;
        queued += __popc(pushers);
        __syncwarp();
        if (queued > WARP_QUEUE_SIZE - WARP)
            flush(__shfl_sync(ALL_LANES, lane() == 0 ? atomicAdd(&rounds.counters().frontier, u32(queued)) : 0, 0));
    }

    __device__ LevelCounters finish_round() {
        flush(add_by_block(&rounds.counters().frontier, queued));
        const u32 rows = __syncthreads_or(sides & ROW_TREES) ? ROW_TREES : 0;
        const u32 cols = __syncthreads_or(sides & COL_TREES) ? COL_TREES : 0;
        if (threadIdx.x == 0 && (rows | cols)) atomicOr(&rounds.counters().sides, rows | cols);
        sides = 0;
        return rounds.finish();
    }

    __device__ void stall(FrontierEntry item) const { atomicOr(&stalled[item.vertex / 32], 1u << item.vertex % 32); }

    __device__ bool meet(FrontierEntry item, Vertex other_tree, Meeting meeting) const {
        if (!forest.join(item.tree, other_tree)) return false;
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

    // The CSR entries to read next for a frontier item: none if its tree has met another, here or elsewhere. The item
    // was claimed in an earlier round, so of two trees that claim the ends of a pair, at least one sees the other.
    __device__ Entries entries_beyond(FrontierEntry item) const {
        if (!forest.grows(item.tree)) return {};
        const Vertex outer = item.vertex == item.tree ? item.tree : forest.nodes[item.vertex].mate;
        const Node node = forest.nodes[outer];
        const Entries entries = entries_of(outer, node);
        if (outer == item.tree || forest.is_unclaimed(node)) return entries;
        if (!meet(item, node.tree, {item.vertex, outer})) stall(item);
        return {};
    }

    __device__ void split_row(FrontierEntry item, u32 chunks) {
        const u32 first = chunks ? atomicAdd(&rounds.counters().chunks, chunks) : 0;
        if (chunks) sides |= side_of(item.tree);
        load_balance(chunks, [&](bool valid, int owner, u32 number) {
            const RowChunk chunk{item_of_lane(owner, item), number};
            const u32 place = __shfl_sync(ALL_LANES, first, owner) + number;
            if (valid) next_chunks[place] = chunk;
        });
    }

    __device__ static FrontierEntry item_of_lane(int owner, FrontierEntry item) {
        return {__shfl_sync(ALL_LANES, item.vertex, owner), __shfl_sync(ALL_LANES, item.tree, owner)};
    }

    // Follows an edge from the item's outer vertex to `w`, and returns whether that claimed it.
    __device__ bool follow(FrontierEntry item, Vertex w) const {
        Node& node = forest.nodes[w];
        const Node seen = node;  // A stale copy only makes the exchange below fail.
        if (seen.tree == item.tree || seen.tree == EXCLUDED) return false;
        const bool unclaimed = forest.is_unclaimed(seen);
        const Vertex holder = unclaimed ? atomicCAS(&node.tree, seen.tree, item.tree) : seen.tree;
        const bool claimed = unclaimed && holder == seen.tree;
        if (claimed || (seen.mate == NO_VERTEX && meet(item, w, {w, NO_VERTEX}))) node.parent = item.vertex;
        else if (holder != item.tree) stall(item);
        return claimed;
    }

    __device__ void grow(bool valid, FrontierEntry item, u32 chunk) {
        Entries entries = valid ? entries_beyond(item) : Entries{};
        if (chunk != WHOLE_ROW && entries.count) {
            const Offset skipped = Offset(chunk) * chunk_size;
            entries = {entries.first + skipped, min(entries.count - skipped, Offset(chunk_size))};
        }
        const bool is_long = entries.count > chunk_size;
        if (__any_sync(ALL_LANES, is_long)) split_row(item, is_long ? (entries.count - 1) / chunk_size + 1 : 0);
        load_balance(is_long ? 0 : int(entries.count), [&](bool valid, int owner, int position) {
            const FrontierEntry from = item_of_lane(owner, item);
            const Offset first = __shfl_sync(ALL_LANES, entries.first, owner);
            // Outer vertices are on the side of their root.
            const Vertex w = valid ? graph.opposite(from.tree, graph.indices(from.tree)[first + position]) : NO_VERTEX;
            push(valid && w != from.vertex && follow(from, w), {w, from.tree});
        });
    }

    __device__ void grow_level(const FrontierEntry* frontier, u32 count, const RowChunk* chunks, u32 chunk_count) {
        distribute(count, [&](bool valid, u32 i) { grow(valid, valid ? frontier[i] : FrontierEntry{}, WHOLE_ROW); });
        for (i64 i = warp_count() - 1 - spread_warp_rank(); i < chunk_count; i += warp_count())
            grow(lane() == 0, chunks[i].item, chunks[i].number);
    }

    // Initializes the nodes and queues the roots. Returns how many of this warp's roots are rows.
    __device__ u32 init_roots(const u8* status) {
        u32 row_roots = 0;
        for (i64 v = thread_rank(); v - lane() < graph.vertices; v += thread_count()) {
            bool is_root = false;
            if (v < graph.vertices) {
                const int mate = graph.mate(v);
                const bool settled = status[v] == SETTLED;
                is_root = mate < 0 && !settled;
                const Vertex tree = settled ? EXCLUDED : is_root ? Vertex(v) : NO_VERTEX;
                const Vertex partner = mate < 0 ? NO_VERTEX : graph.opposite(v, mate);
                forest.nodes[v] = {tree, NO_VERTEX, partner, u32(*graph.offsets(v))};
                if (v % 16 == 0) forest.states[v / 16] = GROWING;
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
            if (end != NO_VERTEX) forest.augment(end);
            else forest.clear_low_bit(meeting.ends[0]);
        }
    }

    // May run concurrently with flip_paths, which changes neither a node's tree nor whether that tree is growing.
    __device__ void wake_stalled() {
        const i64 words = (i64(graph.vertices) + 31) / 32;
        for (i64 word = thread_rank(); word - lane() < words; word += thread_count()) {
            const u32 bits = word < words ? stalled[word] : 0;
            if (!__any_sync(ALL_LANES, bits)) continue;
            if (bits) stalled[word] = 0;
            load_balance(__popc(bits), [&](bool valid, int owner, int position) {
                u32 left = __shfl_sync(ALL_LANES, bits, owner);
                for (int i = 0; valid && i < position; i++) left &= left - 1;
                const Vertex v = (word - lane() + owner) * 32 + __ffs(left) - 1;
                const Vertex tree = valid ? forest.nodes[v].tree : NO_VERTEX;
                push(valid && forest.grows(tree), {v, tree});
            });
        }
    }
};

// `frontier` is a double buffer with an entry per vertex, and `chunks` is one of `max_chunks`. No vertex is in a
// frontier twice: it is claimed once between flips, and can stall only after it has left the frontier.
extern "C" __global__ void __launch_bounds__(BLOCK, 2)
    search(const Offset* row_ptr, const int* row_cols, const Offset* col_ptr, const int* col_rows, int* row_to_col,
           int* col_to_row, i64 rows, i64 cols, const u8* status, Node* nodes, u32* states, u32* stalled,
           FrontierEntry* frontier, RowChunk* chunks, i64 max_chunks, i64 chunk_size, Meeting* meetings,
           Totals* totals) {
    if (totals->first_pairs == min(rows, cols)) return;
    __shared__ FrontierEntry warp_queues[BLOCK_WARPS][WARP_QUEUE_SIZE];
    const Bipartite graph{row_ptr, row_cols, col_ptr, col_rows, row_to_col, col_to_row, u32(rows), u32(rows + cols)};
    Searcher searcher{graph, {nodes, states}, stalled, int(chunk_size), Rounds<LevelCounters>(totals->levels),
                      warp_queues[threadIdx.x / WARP], frontier};

    add_by_block(&totals->row_roots, searcher.init_roots(status));
    LevelCounters found = searcher.finish_round();
    // No more paths than this can be found, since each takes a root from either side.
    const u32 max_paths = min(totals->row_roots, found.frontier - totals->row_roots);
    u32 flipped = 0, met = 0;
    for (int list = 0; flipped < max_paths; list ^= 1) {
        searcher.next_frontier = frontier + (list ^ 1) * (rows + cols);
        searcher.next_chunks = chunks + (list ^ 1) * max_chunks;
        searcher.next_meetings = meetings + met;
        searcher.grow_level(frontier + list * (rows + cols), found.frontier, chunks + list * max_chunks, found.chunks);
        found = searcher.finish_round();
        met += found.meetings;
        const bool exhausted = found.sides != (ROW_TREES | COL_TREES);
        // One side's trees have reached all that they can, so no augmenting path is left.
        if (exhausted && met == 0) break;
        if (!exhausted && 2 * met < max_paths - flipped) continue;

        searcher.next_frontier += found.frontier;
        searcher.wake_stalled();
        searcher.flip_paths(meetings, met);
        found.frontier += searcher.finish_round().frontier;
        flipped += met;
        met = 0;
    }

    if (flipped == 0) return;
    if (thread_rank() == 0) totals->added_pairs = flipped;
    for (i64 v = thread_rank(); v < rows + cols; v += thread_count())
        if (nodes[v].mate != NO_VERTEX) graph.mate(v) = graph.index_of(nodes[v].mate);
}
