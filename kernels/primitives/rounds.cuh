// Iterating inside one cooperative launch: a barrier with counters, and distributing each round's work.
#include "primitives/barrier.cuh"
#include "primitives/load_balance.cuh"

// The block size that add_by_block requires.
constexpr int BLOCK = 512;
constexpr int BLOCK_WARPS = BLOCK / WARP;

// A numbering of the warps in which neighbors are in different blocks, so that little work still uses all
// multiprocessors.
__device__ inline i64 spread_warp_rank() { return i64(threadIdx.x / WARP) * gridDim.x + blockIdx.x; }

// A grid barrier that also returns, to every thread, what was counted since the previous barrier.
//
// The counters rotate through three slots, which start as zero. While this round adds to one, slow blocks may still be
// reading the previous one, and the third is cleared for the next round. One thread reads the slot for its block,
// because loads of one address from the whole grid would serialize.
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

    // Finishes a round that counts nothing else, and returns whether any thread of the grid has passed true.
    __device__ bool any(bool flag) {
        if (__syncthreads_or(flag) && threadIdx.x == 0) counters() = 1;
        return finish() != 0;
    }

  private:
    Counters* slots;
    int turn = 0;
};

// Adds each warp's `amount` to `total` with one atomic per block, and returns the offset of this warp's amount. Every
// thread of the block must call this.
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

// Distributes `count` items over the warps, at most one per lane at a time: the whole warp calls take(valid, item). A
// small count is spread over as many warps as possible, since a warp's time grows with the entries that it reads.
template <class Take>
__device__ inline void distribute(u32 count, Take take) {
    const u32 warps = warp_count();
    const int per_warp = min(count / warps + 1, u32(WARP));
    for (i64 first = spread_warp_rank() * per_warp; first < count; first += warps * per_warp)
        take(lane() < per_warp && first + lane() < count, u32(first + lane()));
}
