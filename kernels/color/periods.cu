// Tests which periods p make "column modulo p" a coloring, a thread for each row. Bit p stands for the period p.
#include "primitives/warp.cuh"

extern "C" __global__ void clashing_periods(const Offset* __restrict__ indptr, const int* __restrict__ indices,
                                            i64 rows, i64 periods, u64* clashing) {
    for (i64 row = thread_rank(); row < rows; row += thread_count()) {
        u64 found = 0;
        for (u64 rest = periods & ~load_volatile(clashing); rest != 0; rest &= rest - 1) {
            const u32 period = __ffsll(rest) - 1;
            u64 residues = 0;
            for (Offset entry = indptr[row]; entry < indptr[row + 1]; entry++)
                residues |= 1ull << indices[entry] % period;
            if (__popcll(residues) < indptr[row + 1] - indptr[row]) found |= 1ull << period;
        }
        if (found & ~load_volatile(clashing)) atomicOr(clashing, found);
    }
}
