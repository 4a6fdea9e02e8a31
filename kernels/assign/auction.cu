// Bertsekas's auction, without rounds. See auction in cpu.py.
//
// A column's offer is one word, with the price above the row that pays it, so one atomicMax places a bid and names the
// row that it displaces. A team of lanes starts with an unassigned row and goes on with each row that it displaces,
// until it takes a free column. No team waits for another.
//
// A stale price is harmless: prices only rise, so the other columns are at least as dear as the bid assumed.
#include "primitives/warp.cuh"
#include "assign/structs.py"

#ifndef TEAM
#define TEAM 8
#endif

constexpr i64 INFINITE = 1ll << 62;
// A team reports its work and looks at the phase's counters after this many steps. A step reads TEAM entries.
constexpr int STEPS_PER_REPORT = 16;

__device__ inline u32 team_lanes() { return ALL_LANES >> (WARP - TEAM) << (lane() / TEAM * TEAM); }

template <class T>
__device__ inline T team_min(T value) {
    for (int distance = TEAM / 2; distance > 0; distance /= 2)
        value = min(value, __shfl_xor_sync(team_lanes(), value, distance));
    return value;
}

extern "C" __global__ void row_minima(const Offset* __restrict__ indptr, const double* __restrict__ values, i64 rows,
                                      double* __restrict__ minima) {
    const i64 row = thread_rank() / TEAM;
    if (row >= rows) return;
    double least = values[indptr[row]];
    for (i64 entry = i64(indptr[row]) + lane() % TEAM; entry < indptr[row + 1]; entry += TEAM)
        least = min(least, values[entry]);
    least = team_min(least);
    if (lane() % TEAM == 0) minima[row] = least;
}

// Unassigns the rows that pay over `epsilon` more than they must, and marks and counts all unassigned rows. No price
// changes meanwhile, and only a row's own team clears its offer.
extern "C" __global__ void release(const Offset* __restrict__ indptr, const int* __restrict__ indices,
                                   const i64* __restrict__ costs, i64 rows, i64 row_bits, i64 epsilon, u64* offers,
                                   bool* is_free, Phase* phase) {
    const u64 nobody = (1ull << row_bits) - 1;
    const i64 row = thread_rank() / TEAM;
    bool leads_free_row = false;
    if (row < rows) {
        i64 best = INFINITE, paid = INFINITE;
        int own = -1;
        for (i64 entry = i64(indptr[row]) + lane() % TEAM; entry < indptr[row + 1]; entry += TEAM) {
            const u64 offer = offers[indices[entry]];
            const i64 total = costs[entry] + i64(offer >> row_bits);
            if ((offer & nobody) == row) paid = total, own = indices[entry];
            best = min(best, total);
        }
        const bool released = team_min(paid) > team_min(best) + epsilon;
        if (released && own >= 0) offers[own] |= nobody;
        if (lane() % TEAM == 0) is_free[row] = leads_free_row = released;
    }
    const int freed = __syncthreads_count(leads_free_row);
    if (threadIdx.x == 0 && freed) atomicAdd(&phase->bidders, freed);
}

extern "C" __global__ void bid(const Offset* __restrict__ indptr, const int* __restrict__ indices,
                               const i64* __restrict__ costs, i64 rows, i64 row_bits, i64 epsilon, u64* offers,
                               const bool* __restrict__ is_free, Phase* phase, i64 top_cost, i64 price_limit,
                               i64 tail_rows, i64 max_reads, i64 max_steps) {
    const u64 nobody = (1ull << row_bits) - 1;
    const bool leads = lane() % TEAM == 0;
    i64 row = thread_rank() / TEAM;
    if (row >= rows || !is_free[row]) return;
    for (i64 steps = 0, reported = 0; row != nobody && steps < max_steps;) {
        const i64 begin = indptr[row], end = indptr[row + 1];
        i64 best = INFINITE, second = INFINITE, cost = 0;
        int choice = 0;
        for (i64 entry = begin + lane() % TEAM; entry < end; entry += TEAM) {
            const int col = indices[entry];
            const i64 total = costs[entry] + i64(load_volatile(offers + col) >> row_bits);
            if (total < best) choice = col, cost = costs[entry];
            second = min(second, max(total, best));
            best = min(best, total);
        }
        const i64 least = team_min(best);
        const int bidder = __ffs(__ballot_sync(team_lanes(), best == least) & team_lanes()) - 1;
        const i64 runner_up = team_min(lane() == bidder ? second : best);

        // The row to go on with: the displaced one, the same if it was outbid, or nobody.
        i64 next = nobody;
        const i64 price = least - cost + min(runner_up - least, top_cost) + epsilon;
        if (lane() == bidder && price < price_limit) {
            const u64 offer = u64(price) << row_bits | row, before = atomicMax(offers + choice, offer);
            next = before < offer ? before & nobody : row;
        }
        row = __shfl_sync(team_lanes(), next, bidder);

        steps += (end - begin + TEAM - 1) / TEAM;
        if (steps - reported >= STEPS_PER_REPORT) {
            bool is_over = false;
            if (leads) {
                const u64 reads = atomicAdd(&phase->reads, u64(steps - reported) * TEAM);
                is_over = reads > max_reads || load_volatile(&phase->bidders) <= tail_rows;
            }
            if (__any_sync(team_lanes(), is_over)) break;
            reported = steps;
        }
    }
    if (leads) atomicSub(&phase->bidders, 1);
}

extern "C" __global__ void unpack_offers(const u64* __restrict__ offers, i64 cols, i64 row_bits,
                                         i64* __restrict__ prices, int* __restrict__ owners) {
    const u64 nobody = (1ull << row_bits) - 1;
    for (i64 col = thread_rank(); col < cols; col += thread_count()) {
        prices[col] = offers[col] >> row_bits;
        owners[col] = (offers[col] & nobody) == nobody ? -1 : int(offers[col] & nobody);
    }
}
