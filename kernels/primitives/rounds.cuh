// Loops that stay on the device: rounds of a cooperative grid, and dealing out their work.
#include "primitives/barrier.cuh"
#include "primitives/load_balance.cuh"

// Launchers use this block size.
constexpr int BLOCK = 512;
constexpr int BLOCK_WARPS = BLOCK / WARP;

// Consecutive ranks lie in different blocks, so that a little work spreads over all processors.
__device__ inline i64 spread_warp_rank() { return i64(threadIdx.x / WARP) * gridDim.x + blockIdx.x; }

// A grid barrier that also tells every thread what was counted since the last one.
//
// Three slots take turns, and all start as zero: while one is added to, slow blocks may still read the one before,
// and the third is cleared.
template <class Counters>
class Rounds {
  public:
    __device__ explicit Rounds(Counters* three_slots) : slots(three_slots) {}

    __device__ Counters& counters() const { return slots[turn]; }

    __device__ Counters finish() {
        __shared__ Counters total;
        if (gridDim.x == 1) __syncthreads();
        else grid_sync();
        if (threadIdx.x == 0) {
            total = slots[turn];
            if (blockIdx.x == 0) slots[(turn + 2) % 3] = Counters{};
        }
        turn = (turn + 1) % 3;
        __syncthreads();
        return total;
    }

  private:
    Counters* slots;
    int turn = 0;
};

// Adds each warp's `amount` to `total` with one atomic for the block, and returns where the warp's share begins.
// Every thread of the block must call this.
__device__ inline u32 add_by_block(u32* total, u32 amount) {
    __shared__ u32 shares[BLOCK_WARPS];
    const int warp = threadIdx.x / WARP;
    if (lane() == 0) shares[warp] = amount;
    __syncthreads();
    if (warp == 0) {
        const u32 share = lane() < BLOCK_WARPS ? shares[lane()] : 0;
        const u32 through = warp_prefix_sum(share);
        const u32 first = lane() == WARP - 1 && through ? atomicAdd(total, through) : 0;
        const u32 begin = __shfl_sync(ALL_LANES, first, WARP - 1) + through - share;
        if (lane() < BLOCK_WARPS) shares[lane()] = begin;
    }
    __syncthreads();
    const u32 begin = shares[warp];
    __syncwarp();
    return begin;
}

// Deals `count` items to the warps, at most one to a lane at a time: the whole warp calls take(valid, item).
// Few items are dealt thinly, since a warp's time grows with the entries that it has to read.
template <class Take>
__device__ inline void distribute(u32 count, Take take) {
    const u32 warps = warp_count();
    const int per_warp = min(count / warps + 1, u32(WARP));
    for (i64 first = spread_warp_rank() * per_warp; first < count; first += warps * per_warp)
        take(lane() < per_warp && first + lane() < count, u32(first + lane()));
}
