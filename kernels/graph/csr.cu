// Building and inspecting compressed sparse rows.
#include "graph/entries.cuh"
#include "graph/structs.py"

#ifndef VALUE
#define VALUE int
#endif

extern "C" __global__ void entry_rows(const Offset* __restrict__ indptr, i64 rows, i64 entries, int* __restrict__ out) {
    for_each_entry(indptr, rows, entries, [&](int row, i64 entry) { out[entry] = row; });
}

// `addresses` has that of each array, and `starts` where each goes in `out`.
extern "C" __global__ void concatenate_shifted(const u64* __restrict__ addresses, const Offset* __restrict__ starts,
                                               const VALUE* __restrict__ shifts, i64 arrays, i64 total,
                                               VALUE* __restrict__ out) {
    for_each_entry(starts, arrays, total, [&](int array, i64 place) {
        out[place] = reinterpret_cast<const VALUE*>(addresses[array])[place - starts[array]] + shifts[array];
    });
}

// The first position in begin..end whose value is at least `wanted`, if the values ascend.
__device__ inline Offset lower_bound(const int* values, Offset begin, Offset end, i64 wanted) {
    while (begin < end) {
        const Offset middle = begin + (end - begin) / 2;
        if (values[middle] < wanted) begin = middle + 1;
        else end = middle;
    }
    return begin;
}

extern "C" __global__ void offsets_of_sorted(const int* __restrict__ sorted_rows, i64 entries, i64 rows,
                                             Offset* __restrict__ indptr) {
    for (i64 row = thread_rank(); row <= rows; row += thread_count())
        indptr[row] = lower_bound(sorted_rows, 0, Offset(entries), row);
}

// Each entry's place among all, once a part is added to the rows. `order` sorts the part stably into `sorted_rows`, and
// `cursors` has the first free place of each row.
extern "C" __global__ void place_entries(const int* __restrict__ sorted_rows, const int* __restrict__ order, i64 count,
                                         const Offset* __restrict__ cursors, Offset* __restrict__ places) {
    const i64 at = thread_rank();
    if (at >= count) return;
    const int row = sorted_rows[at];
    places[order[at]] = cursors[row] + Offset(at) - lower_bound(sorted_rows, 0, Offset(at), row);
}

extern "C" __global__ void count_rows(const int* __restrict__ rows, i64 count, Offset* counts) {
    if (thread_rank() >= count) return;
    Offset* const counter = counts + rows[thread_rank()];
    if (sizeof(Offset) == sizeof(u64)) atomicAdd(reinterpret_cast<u64*>(counter), 1ull);
    else atomicAdd(reinterpret_cast<u32*>(counter), 1u);
}

// An entry's place in its row is the number of entries that sort before it. `order` may be null.
extern "C" __global__ void sort_short_rows(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 rows,
                                           i64 entries, int* __restrict__ sorted, Offset* __restrict__ order) {
    for_each_entry(indptr, rows, entries, [&](int row, i64 entry) {
        const Offset begin = indptr[row];
        const int column = indices[entry], length = indptr[row + 1] - begin, own = entry - begin;
        Offset place = begin;
        for (int other = 0; other < length; other++) place += indices[begin + other] < column + (other < own);
        sorted[place] = column;
        if (order) order[place] = entry;
    });
}

// SplitMix64's finalizer.
__device__ inline u64 hash_of_edge(u32 low, u32 high, u64 key) {
    u64 x = (u64(high) << 32 | low) + key;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
    x = (x ^ x >> 27) * 0x94d049bb133111ebull;
    return x ^ x >> 31;
}

// The arrays may be invalid. No column is used as an index, and a search of any offsets ends on some row.
extern "C" __global__ void inspect(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 rows,
                                   i64 cols, i64 entries, i64 short_row, i64 key, Inspected* found) {
    bool invalid = indptr[0] != 0 || indptr[rows] != entries, unsorted = false, long_row = false, loop = false;
    u64 imbalance = 0;
    for (i64 row = thread_rank(); row < rows; row += thread_count()) {
        const Offset begin = indptr[row], end = indptr[row + 1];
        invalid |= end < begin;
        long_row |= u64(end) - u64(begin) > short_row;
    }
    for_each_entry(indptr, rows, entries, [&](int row, i64 entry) {
        const int column = indices[entry];
        invalid |= u32(column) >= cols;
        unsorted |= entry > 0 && entry > indptr[row] && indices[entry - 1] >= column;
        loop |= column == row;
        const u64 hash = hash_of_edge(min(row, column), max(row, column), key);
        imbalance += column > row ? hash : column < row ? 0 - hash : 0;
    });
    invalid = __any_sync(ALL_LANES, invalid);
    unsorted = __any_sync(ALL_LANES, unsorted);
    long_row = __any_sync(ALL_LANES, long_row);
    loop = __any_sync(ALL_LANES, loop);
    imbalance = warp_sum(imbalance);
    if (lane() != 0) return;
    if (invalid) found->invalid = 1;
    if (unsorted) found->unsorted = 1;
    if (long_row) found->long_row = 1;
    if (loop) found->loop = 1;
    if (imbalance) atomicAdd(&found->imbalance, imbalance);
}
