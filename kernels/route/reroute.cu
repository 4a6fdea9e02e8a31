// All batches of one tier of a round, in one cooperative launch. reroute_cpu.py explains the method.
//
// Batch b has the jobs b, b + batch_count and so on, whose windows are in descending size classes. A block searches the
// job of its own rank first, and its scratch memory is sized for that, so any later job fits too.
#include "maze/search.cuh"
#include "primitives/barrier.cuh"
#include "route/demand.cuh"
#include "route/selection.cuh"

constexpr int REPLACED = 1, UNDONE = 2;  // A job's status starts as 0.

struct Paths {
    const i64* steps;
    const int* old;
    i64* merged;  // the steps, and after them each job's room for its new path

    __device__ i64 old_step(const Job& job, int at) const { return steps[old[job.old + at]]; }

    // The whole warp calls the following.
    __device__ void exchange(const GridState& state, const Job& job, int sign) const {
        for (int at = lane(); at < job.old_length + job.length; at += WARP) {
            const bool is_old = at < job.old_length;
            const i64 step = is_old ? old_step(job, at) : merged[job.path + at - job.old_length];
            occupy_step(state, step, is_old ? -sign : sign);
        }
    }

    __device__ i64 new_price(const GridState& state, const Job& job) const {
        i64 price = 0;
        for (int at = lane(); at < job.length; at += WARP) price += held_price(state, merged[job.path + at]);
        return warp_sum(price);
    }

    // Leaves only the path that stays in `merged`, with no via marked as stacked.
    __device__ void finish(const Job& job) const {
        const bool stays = job.status == REPLACED;
        for (int at = lane(); at < job.room; at += WARP) {
            i64& step = merged[job.path + at];
            step = stays && at < job.length ? step - kind_of(step) + axis_of(step) : NO_STEP;
        }
        for (int at = lane(); at < job.old_length && stays; at += WARP) merged[old[job.old + at]] = NO_STEP;
    }
};

struct Ends {
    const Cell* points;
    const u8* exposures;
    int* extras;

    // Sets the extras of one piece's points, and returns that of the old path's end. The whole block calls this.
    __device__ int price(const GridState& state, i64 begin, int count) const {
        const auto saving = [&](i64 point) {
            if (!exposures[point]) return 0;
            const int stack = min(state.stack_price(points[point]), int(EXACT_PRICE));
            if (exposures[point] == EXPOSED_END) return stack;
            const Track track(state, points[point]);
            const float* capacity = state.capacity + state.index(points[point]);
            return stack * (fminf(capacity[0], capacity[track.stack_begin() * track.stride]) <= 0.002f ? 15 : 25) >> 5;
        };
        int most = 0, saved = 0;
        for (i64 point = begin + lane(); point < begin + count; point += WARP) {  // Every warp gets the same result.
            most = max(most, saving(point));
            if (exposures[point] == EXPOSED_END) saved += saving(point);
        }
        most = warp_max(most);
        for (i64 point = begin + threadIdx.x; point < begin + count; point += blockDim.x)
            extras[point] = most - saving(point);
        return most - warp_sum(saved);
    }
};

// The whole block calls this. It sets the job's status to REPLACED if it finds a cheaper path that fits.
__device__ inline void search_job(const GridState& state, const Grid& grid, const Paths& paths, const Ends& ends,
                                  bool only_overflow, u32 least_wire, Label* slot, i64 slot_words, Job& job,
                                  BlockState& shared) {
    __shared__ Span spans[2];
    i64 old_price = 0;
    bool is_wanted = !only_overflow;
    for (int at = lane(); at < job.old_length; at += WARP) {  // Every warp gets the same result.
        old_price += held_price(state, paths.old_step(job, at));
        is_wanted |= overflows(state, paths.old_step(job, at));
    }
    if (!__any_sync(ALL_LANES, is_wanted)) return;
    old_price = warp_sum(old_price);
    if (grid.plain_via)
        old_price += ends.price(state, job.points, job.sources) +
                     ends.price(state, job.points + job.sources, job.targets);

    const Box box = {job.window[0], job.window[1], job.window[2], job.window[3]};
    Window window = place_window(box, grid.layers, 2, slot, slot_words);
    const Terminals terminals = {ends.points + job.points, spans, 2, window.via_keys + 2 * i64(window.tiles()),
                                 grid.plain_via ? ends.extras + job.points : nullptr};
    if (threadIdx.x == 0) {
        spans[0] = {0, job.sources}, spans[1] = {job.sources, job.sources + job.targets};
        terminals.joined[0] = true, terminals.joined[1] = false;
    }
    open_tiles(window, nullptr, 0, shared);
    hold_steps(grid, window, job.old_length, window.tiles(), [&](int at) {
        const i64 step = paths.old_step(job, at);
        return axis_of(step) == VIA ? Cell{0, -TILE, -TILE} : state.cell(cell_of(step));
    });
    for (int point = threadIdx.x; point < job.sources; point += blockDim.x)
        window.make_source(terminals.cell(window, point), SEED, terminals.extra(point));
    // Only a wire earns the saving at an exposed point.
    for (int point = threadIdx.x; point < job.sources + job.targets && grid.plain_via; point += blockDim.x)
        if (ends.exposures[job.points + point]) window.set_bit(terminals.cell(window, point), NO_VIAS);
    const Label limit = min(u64(max(old_price, i64(0))), u64(INFINITE));
    if (find_nearest(grid, window, terminals, least_wire, limit, shared) >= limit || threadIdx.x >= WARP) return;

    const i64 net = paths.old_step(job, 0) >> NET_SHIFT << NET_SHIFT;
    int length = 0;
    const int target = u32(shared.nearest);
    const Label start = trace_back(window, terminals.cell(window, target), [&](Cell one, Cell other, int axis) {
        const int size = abs(one.layer - other.layer + one.x - other.x + one.y - other.y);
        const Cell low = {min(one.layer, other.layer), min(one.x, other.x), min(one.y, other.y)};
        for (int at = lane(); at < size && length + at < job.room; at += WARP) {
            const int kind = axis == LAYER && at > 0 ? STACKED_VIA : axis;
            paths.merged[job.path + length + at] = net | i64(state.index(low.moved(axis, at))) << 2 | kind;
        }
        length += size;
    });
    if (lane() > 0 || length > job.room) return;
    job.length = length, job.limit = old_price - start - terminals.extra(target), job.status = REPLACED;
}

// The first `count` steps are copied to `merged`, which only a round's first launch may ask for.
// `taken` has a zero for each batch. Block b's scratch memory runs from slots[b] to slots[b + 1].
extern "C" __global__ void __launch_bounds__(BLOCK * BLOCKS_PER_PROCESSOR, 1)
    reroute(STATE_PARAMETERS, const int* plain_via, const int* axes, const i64* steps, i64 count, Rule rule, Job* jobs,
            i64 job_count, const int* points, const u8* exposures, const int* old, int* extras, i64 batch_count,
            u64* taken, Label* scratch, const i64* slots, i64* merged) {
    __shared__ BlockState shared;
    const GridState state = STATE;
    const Grid grid = {wire, via, held_wire, plain_via, axes, state.layer_count, state.width, state.height};
    const Paths paths = {steps, old, merged};
    const Ends ends = {reinterpret_cast<const Cell*>(points), exposures, extras};
    for (i64 at = thread_rank(); at < count; at += thread_count())
        merged[at] = steps[at] - kind_of(steps[at]) + axis_of(steps[at]);

    for (int batch = 0; batch < batch_count; batch++) {
        const int size = (job_count - batch + batch_count - 1) / batch_count;
        for (int turn = blockIdx.x; turn < size; turn = shared.job) {
            search_job(state, grid, paths, ends, rule.kind == OVERFLOWING,
                       rule.least_wire, scratch + slots[blockIdx.x], slots[blockIdx.x + 1] - slots[blockIdx.x],
                       jobs[batch + turn * batch_count], shared);
            __syncthreads();
            if (threadIdx.x == 0) shared.job = size > gridDim.x ? gridDim.x + atomicAdd(&taken[batch], u64(1)) : size;
            __syncthreads();
        }
        // Lay the new paths, reprice, take back those that are no cheaper, and reprice. The third phase reads only
        // prices and changes only demand.
        for (int phase = 0; phase < 4; phase++) {
            grid_sync();
            for (i64 turn = i64(threadIdx.x / WARP) * gridDim.x + blockIdx.x; turn < size; turn += warp_count()) {
                Job& job = jobs[batch + turn * batch_count];
                if (job.status != (phase == 3 ? UNDONE : REPLACED)) continue;
                if (phase == 2) {
                    if (paths.new_price(state, job) < job.limit) continue;
                    if (lane() == 0) job.status = UNDONE;
                }
                paths.exchange(state, job, phase == 0 ? 1 : phase == 2 ? -1 : 0);
            }
        }
        grid_sync();
    }
    for (i64 job = warp_rank(); job < job_count; job += warp_count()) paths.finish(jobs[job]);
}
