// Improving vertex separators by simulated annealing, for all pieces of a graph and several trials in one launch.
//
// A vertex leaves the separator for one side, and pulls its neighbors on the other side into it. All moves of a round
// go to the same side, so no two conflict. Each trial of each piece keeps the best state that it has seen. Steps read
// only what earlier steps wrote, and chance is a hash, so results repeat.
#include "primitives/add_by_warp.cuh"
#include "primitives/hash.cuh"
#include "primitives/queue.cuh"
#include "primitives/rounds.cuh"

constexpr int SEPARATOR = 2;  // The sides are 0 and 1.
constexpr float MAX_SIDE = 0.7f;  // Of a piece's weight.
constexpr float SKEW_COST = 2;  // Less gives grids a little less fill, and graphs with hubs up to a tenth more.
constexpr int ROUNDS_PER_SIDE = 4;  // A step in the separator then travels on, instead of back and forth.
constexpr float COOLING = 1.2f;  // The temperature is zero for the last sixth of the rounds.
constexpr int HEATS = 3;  // Trials differ in heat by factors of two: grids need little, and graphs with hubs more.

// Uneven sides make the dissection deeper, so they must be paid for by a smaller separator.
__device__ inline float cost_of(const int* sums) {
    const float total = sums[0] + sums[1] + sums[SEPARATOR], skew = (sums[0] - sums[1]) / total;
    if (max(sums[0], sums[1]) > MAX_SIDE * total) return 4 * total;
    return sums[SEPARATOR] * (1 + SKEW_COST * skew * skew);
}

// The most weight that a vertex may pull into the separator by leaving it for the side `to`.
__device__ inline float allowance(float weight, const int* sums, int to, float temperature, float draw) {
    const float total = sums[0] + sums[1] + sums[SEPARATOR], skew = (sums[1 - to] - sums[to]) / total;
    if (sums[to] + weight > MAX_SIDE * total) return -1;
    if (sums[1 - to] > MAX_SIDE * total && draw < 0.5f) return total;  // The light side must grow.
    const float noise = temperature * logf(1 / draw - 1);
    const float evening = 2 * SKEW_COST * skew * sums[SEPARATOR] / total;  // What the cost of the skew falls by.
    return weight * max(1 + noise + evening, 0.f);
}

// An item is a vertex in a trial, at `trial * vertices + vertex`, and a division is a piece in a trial, likewise.
// `sides` has the state to start from, and `best` a valid one. `costs` has two rows, which take turns to hold the least
// cost of each division so far. They start above that of any valid state, and the last is in row `round_count % 2`.
// `sums` gets the three weights of each division. It starts as zeros, as do the three `counters`.
extern "C" __global__ void __launch_bounds__(BLOCK, 2)
    anneal(const int* __restrict__ indptr, const int* __restrict__ indices, const i64* __restrict__ weights,
           const int* __restrict__ pieces, i64 vertices, i64 piece_count, i64 trials, i64 round_count, double heat,
           u32 seed, int* sides, u32* touched, u8* listed, u8* leaving, int* sums, u32* counters, u8* best,
           float* costs) {
    Rounds<u32> rounds(counters);
    const u32 size = vertices, items = trials * vertices, divisions = trials * piece_count;
    const auto division_of = [&](u32 item) { return item / size * piece_count + pieces[item % size]; };
    const auto weight_of = [&](u32 vertex) { return weights ? int(weights[vertex]) : 1; };
    const auto shift = [&](u32 item, int from, int to) {
        const int weight = weight_of(item % size);
        atomicSub(sums + 3 * division_of(item) + from, weight);
        atomicAdd(sums + 3 * division_of(item) + to, weight);
    };
    // A round reads only the items that have been in the separator, or differ from the best state.
    u32 count = 0;
    const auto touch = [&](bool wanted, u32 item) {
        const u32 slot = count + claim_slot(&rounds.counters(), wanted);
        if (wanted) touched[slot] = item, listed[item] = true;
    };

    for (i64 item = thread_rank(); item - lane() < items; item += thread_count()) {
        const bool valid = item < items;
        const auto add = [&](i64 slot, int sum) { atomicAdd(sums + slot, sum); };
        add_by_warp(valid ? 3 * division_of(item) + sides[item] : -1, valid ? weight_of(u32(item) % size) : 0, add);
        touch(valid && (sides[item] == SEPARATOR || sides[item] != best[item]), item);
    }

    for (int round = 0;; round++) {
        count += rounds.finish();
        const int to = round / ROUNDS_PER_SIDE % 2, from = 1 - to;
        const float temperature = heat * max(1 - COOLING * round / round_count, 0.f);
        const float* least = costs + (1 - round % 2) * divisions;
        for (i64 i = thread_rank(); i < divisions; i += thread_count())
            costs[round % 2 * divisions + i] = min(least[i], cost_of(sums + 3 * i));

        for (i64 i = thread_rank(); i < count; i += thread_count()) {
            const u32 item = touched[i], vertex = item % size;
            const int side = sides[item];
            leaving[i] = false;
            if (side != SEPARATOR && side == best[item]) continue;
            const i64 division = division_of(item);
            if (cost_of(sums + 3 * division) < least[division]) best[item] = side;
            if (side != SEPARATOR) continue;
            const float draw = uniform(item, hash(seed + round));
            const float own_temperature = temperature * (1 << item / size % HEATS);
            const float most = allowance(weight_of(vertex), sums + 3 * division, to, own_temperature, draw);
            int pulled = 0;
            for (int entry = indptr[vertex]; entry < indptr[vertex + 1] && pulled <= most; entry++)
                if (sides[item - vertex + indices[entry]] == from) pulled += weight_of(indices[entry]);
            leaving[i] = pulled <= most;
        }
        if (round == round_count) return;
        rounds.finish();

        distribute(count, [&](bool valid, u32 i) {
            const bool leaves = valid && leaving[i];
            const u32 item = leaves ? touched[i] : 0, vertex = item % size;
            const int first = indptr[vertex];
            if (leaves) sides[item] = to, shift(item, SEPARATOR, to);
            load_balance(leaves ? indptr[vertex + 1] - first : 0, [&](bool valid, int owner, int position) {
                const int entry = __shfl_sync(ALL_LANES, first, owner) + position;
                const u32 other = __shfl_sync(ALL_LANES, item - vertex, owner) + (valid ? indices[entry] : 0);
                const bool pulled = valid && sides[other] == from && atomicExch(sides + other, SEPARATOR) == from;
                if (pulled) shift(other, from, SEPARATOR);
                touch(pulled && !listed[other], other);
            });
        });
    }
}
