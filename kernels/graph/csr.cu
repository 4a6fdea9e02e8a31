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

// If rows strictly ascend, there are no duplicates. The graph is then symmetric if every entry above the diagonal has
// its transpose, and there are as many entries below. That takes half the binary searches.
extern "C" __global__ void inspect(const Offset* __restrict__ indptr, const int* __restrict__ indices, i64 rows,
                                   i64 entries, i64 square, Structure* structure) {
    bool unsorted = false, loop = false;
    bool asymmetric = !square || load_volatile(&structure->asymmetric);
    i64 surplus = 0;
    for_each_entry(indptr, rows, entries, [&](int row, i64 entry) {
        const int column = indices[entry];
        unsorted |= entry > indptr[row] && indices[entry - 1] >= column;
        loop |= column == row;
        surplus += (column > row) - (column < row);
        if (column > row && !asymmetric) {
            const Offset end = indptr[column + 1];
            const Offset image = lower_bound(indices, indptr[column], end, row);
            asymmetric = image == end || indices[image] != row;
        }
    });
    unsorted = __any_sync(ALL_LANES, unsorted);
    loop = __any_sync(ALL_LANES, loop);
    asymmetric = __any_sync(ALL_LANES, asymmetric);
    surplus = warp_sum(surplus);
    if (lane() != 0) return;
    if (unsorted) structure->unsorted = 1;
    if (loop) structure->loop = 1;
    if (asymmetric) structure->asymmetric = 1;
    if (surplus != 0) atomicAdd(&structure->surplus, u64(surplus));
}
