// Refining a k-way partition, with all rounds in one launch. The method is Jet (Gilbert, Madduri, Boman and
// Rajamanickam, arXiv:2304.13194).
//
// While the parts are balanced, each vertex proposes its best move, even at a small loss, and makes it if it is no loss
// once the neighbors with better proposals have moved. That ignores balance. While a part is too heavy, it evicts the
// vertices that lose least for their weight. The best state seen is the result.
//
// Every step reads only what earlier steps wrote, sums are integers, and chance is a hash. So results repeat.
#include "graph/entries.cuh"
#include "partition/structs.py"
#include "primitives/add_by_warp.cuh"
#include "primitives/hash.cuh"
#include "primitives/queue.cuh"
#include "primitives/rounds.cuh"

constexpr int BUCKETS = 128;  // Of loss per weight. Each is a factor of sqrt(2).
constexpr int NONE = -1;
constexpr float MIN_PROGRESS = 0.001f;
constexpr int GREEDY_EVICTIONS = 2;
constexpr int MAX_DRAWS = 32;  // A vertex that has drawn no part then goes to the lightest. Fewer draws overfill it.

// The values of `flags`. A vertex with neither has no entry in `moves`.
constexpr u8 STALE = 1;  // The vertex or a neighbor has moved.
constexpr u8 WILLING = 2;  // Its best move is worth proposing.

// Changes to the parts' loads, gathered by each block: atomics on a few addresses would serialize. All threads of the
// block make one, and call `commit`.
class LoadChanges {
  public:
    __device__ LoadChanges(i64* loads, int parts)
        : loads(reinterpret_cast<u64*>(loads)), count(min(parts, int(CAPACITY))) {
        __shared__ u64 sums[CAPACITY];
        gathered = sums;
        for (int part = threadIdx.x; part < count; part += blockDim.x) gathered[part] = 0;
        __syncthreads();
    }

    __device__ void add(int part, i64 weight) const {
        if (part < count) atomicAdd(gathered + part, u64(weight));
        else atomicAdd(loads + part, u64(weight));
    }

    __device__ void commit() const {
        __syncthreads();
        for (int part = threadIdx.x; part < count; part += blockDim.x)
            if (gathered[part]) atomicAdd(loads + part, gathered[part]);
    }

  private:
    static constexpr int CAPACITY = 1024;
    u64 *loads, *gathered;
    int count;
};

struct Refinement {
    const int *indptr, *indices, *edge_weights;
    const i64* weights;
    int vertices, parts;
    i64 limit;
    const int* table_of;  // A vertex of high degree has a row in `tables`, with the weight of its edges to each part.
    int *tables, *labels;
    i64* loads;
    Ties* ties;
    Move* moves;
    u8* flags;
    float mean_weight;

    __device__ int edge_weight(int entry) const { return edge_weights ? edge_weights[entry] : 1; }
    __device__ int* table(int vertex) const { return tables + i64(table_of[vertex]) * parts; }

    // Calls visit(part, weight) for each part that `vertex` has edges to, in ascending order.
    template <class Visit>
    __device__ void for_each_tie(int vertex, Visit visit) const {
        if (table_of[vertex] >= 0) {
            const int* row = table(vertex);
            for (int part = 0; part < parts; part++)
                if (row[part] > 0) visit(part, row[part]);
            return;
        }
        for (int done = -1, part = 0; part < parts; done = part) {
            int weight = 0;
            bool more = false;
            part = parts;
            for (int entry = indptr[vertex]; entry < indptr[vertex + 1]; entry++) {
                const int label = labels[indices[entry]];
                if (label <= done) continue;
                more |= part < parts && label != part;
                if (label < part) part = label, weight = 0;
                if (label == part) weight += edge_weight(entry);
            }
            if (part < parts) visit(part, weight);
            if (!more) return;
        }
    }

    // The ties of `vertex`, with the target that it is most tied to among the `allowed` parts, or NONE.
    template <class Allowed>
    __device__ Ties measure(int vertex, u32 salt, Allowed allowed) const {
        Ties found{NONE, 0, 0, 0};
        u64 best = 0;
        const int own = labels[vertex];
        for_each_tie(vertex, [&](int part, int weight) {
            (part == own ? found.inside : found.outside) += weight;
            const u64 key = u64(weight) << 32 | hash(hash(vertex) + salt + part);
            if (part != own && key > best && allowed(part)) best = key, found.target = part;
        });
        found.gain = int(best >> 32) - found.inside;
        return found;
    }

    // The whole warp calls this, with a vertex or NONE in each lane. Calls visit(valid, owner lane, entry).
    template <class Visit>
    __device__ void for_each_edge(int vertex, Visit visit) const {
        const int first = vertex == NONE ? 0 : indptr[vertex];
        load_balance(vertex == NONE ? 0 : indptr[vertex + 1] - first, [&](bool valid, int owner, int position) {
            visit(valid, owner, __shfl_sync(ALL_LANES, first, owner) + position);
        });
    }

    // The gain of each lane's proposal once the neighbors with a greater gain, or an equal one and a lower id, move.
    __device__ int gain_in_turn(int vertex) const {
        __shared__ int gains[BLOCK];
        const Move move = vertex == NONE ? Move{} : moves[vertex];
        const int own = vertex == NONE ? 0 : labels[vertex];
        gains[threadIdx.x] = move.gain;
        __syncwarp();
        for_each_edge(vertex, [&](bool valid, int owner, int entry) {
            const int mover = __shfl_sync(ALL_LANES, vertex, owner), gain = __shfl_sync(ALL_LANES, move.gain, owner);
            const int from = __shfl_sync(ALL_LANES, own, owner), to = __shfl_sync(ALL_LANES, move.target, owner);
            if (!valid) return;
            const int neighbor = indices[entry];
            const Move other = moves[neighbor];
            if (other.target == NONE || other.gain < gain || (other.gain == gain && neighbor > mover)) return;
            const int change = (other.target == to) - (other.target == from) - (labels[neighbor] == to) +
                               (labels[neighbor] == from);
            if (change) atomicAdd(gains + threadIdx.x - lane() + owner, change * edge_weight(entry));
        });
        __syncwarp();
        return gains[threadIdx.x];
    }

    // Makes the move of each lane's vertex.
    __device__ void apply(int vertex, const LoadChanges& changes) const {
        const int own = vertex == NONE ? 0 : labels[vertex], target = vertex == NONE ? 0 : moves[vertex].target;
        if (vertex != NONE) {
            labels[vertex] = target, flags[vertex] = STALE;
            changes.add(own, -weights[vertex]);
            changes.add(target, weights[vertex]);
        }
        for_each_edge(vertex, [&](bool valid, int owner, int entry) {
            const int from = __shfl_sync(ALL_LANES, own, owner), to = __shfl_sync(ALL_LANES, target, owner);
            if (!valid) return;
            const int neighbor = indices[entry];
            flags[neighbor] = STALE;
            if (table_of[neighbor] < 0) return;
            atomicSub(table(neighbor) + from, edge_weight(entry));
            atomicAdd(table(neighbor) + to, edge_weight(entry));
        });
    }

    // Where a vertex of a heavy part would go, with its bucket as the gain. A part admits it by chance, so that
    // it would just fill up if the weight `inflow` asked. A vertex that no neighbor admits draws a part, with a chance
    // in proportion to the room.
    __device__ Move eviction(int vertex, i64 margin, int roomiest, float inflow, u32 salt) const {
        const i64 weight = weights[vertex];
        const auto fits = [&](int part) { return loads[part] + weight + margin <= limit; };
        const auto admits = [&](int part) {
            return fits(part) && uniform(vertex, hash(salt + part)) * inflow < limit - loads[part];
        };
        const Ties known = ties[vertex];
        Move move{known.target, known.gain};
        if (move.target != NONE && !admits(move.target)) {
            const Ties found = measure(vertex, salt, admits);
            move = {found.target, found.gain};
        }
        for (u32 draw = 0; draw < MAX_DRAWS && move.target == NONE; draw++) {
            const int part = hash(hash(vertex) + salt + draw) % parts;
            if (fits(part) && uniform(vertex, ~salt + draw) * (limit - loads[roomiest]) < limit - loads[part])
                move.target = part;
        }
        if (move.target == NONE && loads[roomiest] + weight < loads[labels[vertex]]) move.target = roomiest;
        if (move.gain >= 0) return {move.target, move.gain == 0};
        const float loss = -float(move.gain) / weight * mean_weight;
        return {move.target, min(max(int(2 * log2f(loss) + BUCKETS / 2), 2), BUCKETS - 1)};
    }
};

extern "C" __global__ void add_loads(const i64* __restrict__ weights, const int* __restrict__ labels, i64 vertices,
                                     i64 parts, i64* loads) {
    const LoadChanges changes(loads, parts);
    for (i64 vertex = thread_rank(); vertex - lane() < vertices; vertex += thread_count()) {
        const bool valid = vertex < vertices;
        const auto add = [&](int part, i64 sum) { changes.add(part, sum); };
        add_by_warp(valid ? labels[vertex] : -1, valid ? weights[vertex] : 0, add);
    }
    changes.commit();
}

extern "C" __global__ void fill_tables(const int* __restrict__ indptr, const int* __restrict__ indices,
                                       const int* __restrict__ edge_weights, i64 vertices, i64 entries, i64 parts,
                                       const int* __restrict__ table_of, const int* __restrict__ labels, int* tables) {
    for_each_entry(indptr, vertices, entries, [&](int vertex, i64 entry) {
        if (table_of[vertex] < 0) return;
        atomicAdd(tables + table_of[vertex] * parts + labels[indices[entry]], edge_weights ? edge_weights[entry] : 1);
    });
}

// `flags` starts as STALE, and the other scratch arrays as zeros. A vertex proposes a move that loses less than
// `tolerance` times its edges within its part. The search stops after `patience` rounds without progress.
extern "C" __global__ void __launch_bounds__(BLOCK)
    refine(const int* indptr, const int* indices, const int* edge_weights, const i64* weights, i64 vertices, i64 parts,
           const int* table_of, int* tables, int* labels, i64* loads, i64 limit, i64 margin, double mean_weight,
           double tolerance, i64 patience, u32 seed, Ties* ties, Move* moves, u8* flags, int* moved_in, int* proposers,
           int* movers, u64* buckets, float* cutoffs, Counters* counters, int* best) {
    const Refinement state{indptr, indices, edge_weights, weights, int(vertices), int(parts), limit, table_of,
                           tables, labels,  loads,        ties,    moves,         flags,      float(mean_weight)};
    Rounds<Counters> rounds(counters);
    const auto for_each_vertex = [&](auto visit) {
        for (i64 vertex = thread_rank(); vertex - lane() < vertices; vertex += thread_count())
            visit(vertex < vertices, int(vertex));
    };
    const auto push = [&](int* queue, bool wanted, int vertex) {
        const u32 slot = claim_slot(&rounds.counters().queued, wanted);
        if (wanted) queue[slot] = vertex;
    };

    u64 cut = 0, best_cut = ~0ull, best_excess = ~0ull;
    // `turn` counts the rounds of proposals, and `streak` the rounds of evictions since the last of those.
    for (int round = 1, idle = 0, turn = 2, streak = 0;; round++) {
        const u32 salt = hash(seed + round);

        i64 cut_change = 0;
        for_each_vertex([&](bool valid, int vertex) {
            u8 flag = valid ? flags[vertex] : 0;
            if (flag) moves[vertex].target = NONE;
            if (flag == STALE) {
                const Ties found = state.measure(vertex, salt, [](int) { return true; });
                cut_change += found.outside - ties[vertex].outside;
                ties[vertex] = found;
                const bool willing = found.gain >= 0 || -found.gain < int(float(tolerance) * found.inside);
                flags[vertex] = flag = found.target != NONE && willing ? WILLING : 0;
            }
            const bool proposes = flag == WILLING && moved_in[vertex] != turn - 1;  // A mover sits out one turn.
            if (proposes) moves[vertex] = {ties[vertex].target, ties[vertex].gain};
            push(proposers, proposes, vertex);
        });
        cut_change = warp_sum(cut_change);
        if (lane() == 0 && cut_change) atomicAdd(&rounds.counters().cut_change, u64(cut_change));
        for (i64 part = thread_rank(); part < parts; part += thread_count()) {
            const i64 room = limit - loads[part];
            if (room < 0) atomicAdd(&rounds.counters().excess, u64(-room));
            else atomicMax(&rounds.counters().roomiest, u64(__float_as_uint(float(room))) << 32 | part);
        }
        const Counters found = rounds.finish();
        cut += found.cut_change;

        const bool progress = found.excess < best_excess * (1.0 - MIN_PROGRESS) ||
                              (found.excess <= best_excess && cut < best_cut * (1.0 - MIN_PROGRESS));
        idle = progress ? 0 : idle + 1;
        if (found.excess < best_excess || (found.excess == best_excess && cut < best_cut)) {
            best_excess = found.excess, best_cut = cut;
            for (i64 vertex = thread_rank(); vertex < vertices; vertex += thread_count()) best[vertex] = labels[vertex];
        }
        if (idle >= patience) break;

        if (found.excess == 0) {
            distribute(found.queued, [&](bool valid, u32 i) {
                const int vertex = valid ? proposers[i] : NONE;
                const bool accepted = state.gain_in_turn(vertex) >= 0 && valid;
                if (accepted) moved_in[vertex] = turn;
                push(movers, accepted, vertex);
            });
            turn++, streak = 0;
        } else {
            streak++;
            // Evicted vertices go to their best parts at first, and may overfill them. Then parts admit only a share,
            // and from then on none, so that the vertices are dealt out by room.
            const float inflow = streak <= GREEDY_EVICTIONS ? 0 : streak == GREEDY_EVICTIONS + 1 ? found.excess : 1e30f;
            const auto is_evictable = [&](int vertex) { return loads[labels[vertex]] > limit && weights[vertex] > 0; };
            i64 slot = 0, sum = 0;  // Interior vertices mostly share a bucket, so a thread adds up its runs.
            for (i64 vertex = thread_rank(); vertex < vertices; vertex += thread_count()) {
                if (!is_evictable(vertex)) continue;
                const Move move = moves[vertex] = state.eviction(vertex, margin, u32(found.roomiest), inflow, salt);
                if (move.target == NONE) continue;
                const i64 own = i64(labels[vertex]) * BUCKETS + move.gain;
                if (own != slot && sum) atomicAdd(buckets + slot, u64(sum)), sum = 0;
                slot = own, sum += weights[vertex];
            }
            if (sum) atomicAdd(buckets + slot, u64(sum));
            rounds.finish();

            // A cutoff of 5.25 evicts the first five buckets, and each vertex of the next with a chance of 0.25.
            for (i64 part = spread_warp_rank(); part < parts; part += warp_count()) {
                if (loads[part] <= limit) continue;
                // It asks for more with each round, since chance may evict too little.
                i64 wanted = loads[part] - limit + margin + i64(streak * mean_weight / 2);
                float cutoff = 0;
                for (int bucket = lane(); bucket < BUCKETS; bucket += WARP) {
                    const i64 weight = buckets[part * BUCKETS + bucket], through = warp_prefix_sum(weight);
                    const i64 left = wanted - (through - weight);
                    if (left > 0) cutoff = bucket + (left >= weight ? 1 : max(float(left) / weight, 1e-5f));
                    buckets[part * BUCKETS + bucket] = 0;
                    wanted -= __shfl_sync(ALL_LANES, through, WARP - 1);
                }
                cutoff = warp_max(cutoff);
                if (lane() == 0) cutoffs[part] = cutoff;
            }
            rounds.finish();

            for_each_vertex([&](bool valid, int vertex) {
                bool evicted = false;
                if (valid && is_evictable(vertex)) {
                    const Move move = moves[vertex];
                    evicted = move.target != NONE && uniform(vertex, salt - 1) < cutoffs[labels[vertex]] - move.gain;
                    if (!evicted) moves[vertex].target = NONE;
                }
                push(movers, evicted, vertex);
            });
        }

        const u32 moving = rounds.finish().queued;
        const LoadChanges changes(loads, parts);
        distribute(moving, [&](bool valid, u32 i) { state.apply(valid ? movers[i] : NONE, changes); });
        changes.commit();
        rounds.finish();
    }
}
