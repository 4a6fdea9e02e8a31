// Splitting routed trees into branches, and making a maze job of each branch that is to be rerouted.
// branches_cpu.py explains the method. Jobs are stored in any order; their keys decide the order in which they run.
#include "primitives/union_find.cuh"
#include "route/demand.cuh"
#include "route/selection.cuh"

constexpr int INNER = 0, PIN = 1, JUNCTION = 2;
constexpr int STAYING_VIA = 1, STAYING_WIRE = 2, CHOSEN_WIRE = 4;
enum Phase { RESET, LINK, DESCRIBE, NOMINATE, CHOOSE, JOIN_PIECES, COUNT_POINTS };
constexpr int NONE = 0x7fffffff;

struct Lists {
    Cell* points;
    u8* exposures;
    int* old;
};

struct Forest {
    Steps steps;
    int* node_of;  // for each end
    u32* branch_of;  // a union-find forest of the steps
    u32* pieces;  // one of the nodes, joined by the steps that stay
    int* contacts;  // for each node, bits for what touches it; a via counts only at its lower end
    Branch* branches;
    int layers;

    // The whole warp calls this. It lists the points of a branch's two pieces within its window, from rows `one`
    // and `other` on, and the branch's own steps; with null `lists` it only counts. Returns the rows that follow.
    __device__ Span scan(int root, const Lists& lists, int one, int other) const {
        const Branch& branch = branches[root];
        const int x0 = branch.box[0], y0 = branch.box[1], x1 = branch.box[2], y1 = branch.box[3];
        const u32 first_piece = find_root(pieces, node_of[branch.ends[0]]);
        const u32 last_piece = find_root(pieces, node_of[branch.ends[1]]);
        const auto row_start = [&](int x) -> int {
            const i64 cell = (i64(min(lane(), layers - 1)) * steps.width + x) * steps.height;
            return lower_bound(steps.steps, steps.count, root, (steps[root] >> NET_SHIFT << NET_SHIFT) + (cell << 2));
        };
        const int begin = row_start(max(x0 - 1, 0)), size = lane() < layers ? row_start(x1) - begin : 0;
        int olds = 0;
        const auto append = [&](int& length, bool wanted, auto write) {
            const u32 lanes = __ballot_sync(ALL_LANES, wanted);
            if (wanted && lists.old) write(length + __popc(lanes & lower_lanes()));
            length += __popc(lanes);
        };
        load_balance(size, [&](bool valid, int layer, int position) {
            const int at = __shfl_sync(ALL_LANES, begin, layer) + position;
            if (lists.old)
                append(olds, valid && find_root(branch_of, at) == root, [&](int row) { lists.old[row] = at; });
            for (int end = 2 * at; end < 2 * at + 2; end++) {
                const Cell point = valid ? steps.point(steps.node_at(end)) : Cell{0, -1, -1};
                const bool inside = point.x >= x0 && point.x < x1 && point.y >= y0 && point.y < y1;
                const u32 piece = inside && node_of[end] == end ? find_root(pieces, end) : NONE;
                const auto write = [&](int row) {
                    const bool is_end = end == node_of[branch.ends[0]] || end == node_of[branch.ends[1]];
                    lists.points[row] = point;
                    const bool is_exposed = contacts[end] == (STAYING_VIA | CHOSEN_WIRE * is_end);
                    lists.exposures[row] = !is_exposed ? 0 : is_end ? EXPOSED_END : EXPOSED;
                };
                append(one, piece == first_piece, write);
                append(other, piece == last_piece, write);
            }
        });
        return {one, other};
    }
};

__device__ inline void link(const Forest& forest, const Pins& pins, u8* roles, int at) {
    for (int end = 2 * at; end < 2 * at + 2; end++) {
        const i64 node = forest.steps.node_at(end);
        const Meeting meeting = forest.steps.meeting(at, node);
        const int role = pins.contains(node) ? PIN : meeting.degree == 2 ? INNER : JUNCTION;
        forest.node_of[end] = meeting.first_end, roles[end] = role;
        if (role == INNER && meeting.first_end != end) unite(forest.branch_of, at, meeting.first_end / 2);
    }
}

__device__ inline void describe(const GridState& state, const Forest& forest, const u8* roles, int kind, int at) {
    const i64 step = forest.steps[at];
    const Cell low = state.cell(cell_of(step));
    Branch& branch = forest.branches[find_root(forest.branch_of, at)];
    atomicMin(&branch.box[0], low.x), atomicMax(&branch.box[2], low.x + (kind_of(step) == X));
    atomicMin(&branch.box[1], low.y), atomicMax(&branch.box[3], low.y + (kind_of(step) == Y));
    for (int end = 2 * at; end < 2 * at + 2; end++)
        if (roles[end] != INNER) atomicMin(&branch.ends[0], end), atomicMax(&branch.ends[1], end);
    const u64 price = held_price(state, step);
    const bool is_closed = axis_of(step) != VIA && isinf(state.capacity[cell_of(step)]);
    const u64 weight = kind == OVERFLOWING ? overflows(state, step) : kind == CLOSED_EDGES ? is_closed : price;
    atomicAdd(&branch.length, 1), atomicAdd(&branch.price, price);
    atomicMax(&branch.worst, weight << 31 | cell_of(step));
}

__device__ inline int margin_of(const Forest& forest, const Rule& rule, const Branch& branch) {
    if (rule.kind != EXCESS) return branch.worst >> 31 ? rule.margin : 0;
    const Steps& steps = forest.steps;
    const Cell one = steps.point(steps.node_at(branch.ends[0])), other = steps.point(steps.node_at(branch.ends[1]));
    const i64 width = abs(one.x - other.x), height = abs(one.y - other.y);
    const i64 excess = i64(branch.price) - (width + height) * rule.least_wire;
    int margin = 0;
    for (int wider = rule.margin; wider <= rule.max_margin; margin = wider, wider *= 2) {
        const i64 cells = (width + 2 * wider) * (height + 2 * wider) * forest.layers;
        if (excess < cells * (margin ? rule.widening_gain : rule.min_gain)) break;
    }
    return margin;
}

__device__ inline void nominate(const Forest& forest, const Rule& rule, int* highest, Branch& branch) {
    branch.margin = margin_of(forest, rule, branch);
    if (!branch.margin) return;
    const i64 mixed = (forest.steps[branch.ends[0] / 2] + u64(rule.seed) * 0x632BE59BD9B4E019) * 0x2545F4914F6CDD1D;
    branch.rank = (u64(mixed ^ mixed >> 32) * 0x2545F4914F6CDD1D >> 32 & 0x7fffffff) | 1;
    for (const int end : branch.ends) atomicMax(&highest[forest.node_of[end]], branch.rank);
}

__device__ inline bool choose(const Forest& forest, const u8* roles, const int* highest, Branch& branch) {
    for (const int end : branch.ends)
        if (roles[end] != PIN && highest[forest.node_of[end]] != branch.rank) branch.margin = 0;
    const int margin = branch.margin;
    if (!margin) return false;
    branch.box[0] = max(branch.box[0] - margin, 0);
    branch.box[2] = min(branch.box[2] + margin + 1, forest.steps.width);
    branch.box[1] = max(branch.box[1] - margin, 0);
    branch.box[3] = min(branch.box[3] + margin + 1, forest.steps.height);
    return true;
}

__device__ inline int room_of(const Branch& branch, const Rule& rule, int layers) {
    return min(2 * (branch.length + 4 * i64(branch.margin) + layers) * rule.slack, i64(NONE));
}

__device__ inline int size_class(const Branch& branch) {
    const int tiles = ((branch.box[2] - branch.box[0] + 7) / 8) * ((branch.box[3] - branch.box[1] + 7) / 8);
    return max(32 - __clz(tiles - 1), LEAST_SIZE_CLASS);
}

__device__ inline void join_pieces(const Forest& forest, int at) {
    const int low = forest.node_of[2 * at], high = forest.node_of[2 * at + 1];
    const bool stays = !forest.branches[find_root(forest.branch_of, at)].margin;
    if (stays) unite(forest.pieces, low, high);
    const int wire = stays ? STAYING_WIRE : CHOSEN_WIRE;
    if (axis_of(forest.steps[at]) != VIA) atomicOr(&forest.contacts[low], wire), atomicOr(&forest.contacts[high], wire);
    else if (stays) atomicOr(&forest.contacts[low], STAYING_VIA);
}

// The warps stride over the jobs.
__device__ inline void count_points(const Forest& forest, const Rule& rule, const int* roots, i64* keys,
                                    Totals* totals) {
    const u32 jobs = totals->jobs;
    u64 points = 0, old = 0, room = 0, highest_price = 0;
    for (i64 job = warp_rank(); job < jobs; job += warp_count()) {
        Branch& branch = forest.branches[roots[job]];
        const Span found = forest.scan(roots[job], {}, 0, 0);
        if (lane() > 0) continue;
        branch.points[0] = found.begin, branch.points[1] = found.end;
        const i64 shuffled = (branch.ends[0] / 2 + rule.seed * 7919) * 0x2C1B3C6D & (1 << 27) - 1;
        keys[job] = i64(31 - size_class(branch)) << 58 | (branch.worst & 0x7fffffff) << 27 | shuffled;
        atomicAdd(&totals->classes[size_class(branch)], 1);
        points += found.begin + found.end, old += branch.length, room += room_of(branch, rule, forest.layers);
        highest_price = max(highest_price, branch.price);
    }
    if (old == 0) return;
    atomicAdd(&totals->points, points), atomicAdd(&totals->old, old), atomicAdd(&totals->room, room);
    atomicMax(&totals->highest_price, highest_price);
}

// Writes the first step of each chosen branch to `roots`, with its key. Launch each phase in turn, with a thread for
// each step. One cooperative launch of that size would wait until other streams had left the GPU.
extern "C" __global__ void choose_branches(STATE_PARAMETERS, const i64* steps, i64 count, const i64* pin_nodes,
                                           i64 pin_count, const bool* nets, Rule rule, int* node_of, u32* branch_of,
                                           u32* pieces, int* contacts, Branch* branches, u8* roles, int* highest,
                                           int* roots, i64* keys, Totals* totals, i64 phase) {
    const GridState state = STATE;
    const Forest forest = {{steps, count, state.width, state.height}, node_of, branch_of, pieces, contacts, branches,
                           state.layer_count};
    if (phase == COUNT_POINTS) return count_points(forest, rule, roots, keys, totals);
    const i64 at = thread_rank();
    if (at >= count || !nets[steps[at] >> NET_SHIFT]) return;
    if (phase == RESET) {
        branch_of[at] = at, branches[at] = {0, 0, {NONE, NONE, 0, 0}, {NONE, 0}};
        for (int end = 2 * at; end < 2 * at + 2; end++) pieces[end] = end, highest[end] = contacts[end] = 0;
    } else if (phase == LINK) {
        link(forest, {pin_nodes, pin_count}, roles, at);
    } else if (phase == DESCRIBE) {
        describe(state, forest, roles, rule.kind, at);
    } else if (phase == JOIN_PIECES) {
        join_pieces(forest, at);
    } else if (branch_of[at] == at) {
        if (phase == NOMINATE) nominate(forest, rule, highest, branches[at]);
        if (phase == CHOOSE && choose(forest, roles, highest, branches[at])) roots[atomicAdd(&totals->jobs, 1)] = at;
    }
}

// The whole warp calls this. `taken` counts the points, the old steps and the room that jobs have claimed.
__device__ inline Job make_job(const Forest& forest, const Rule& rule, int root, const Lists& all, u64* taken) {
    const Branch& branch = forest.branches[root];
    const int ones = branch.points[0], others = branch.points[1], room = room_of(branch, rule, forest.layers);
    const u64 wanted = lane() == 0 ? ones + others : lane() == 1 ? branch.length : room;
    const i64 first = lane() < 3 ? atomicAdd(&taken[lane()], wanted) : 0;
    Job job = {__shfl_sync(ALL_LANES, first, 0), __shfl_sync(ALL_LANES, first, 1)};
    job.path = forest.steps.count + __shfl_sync(ALL_LANES, first, 2);
    for (int side = 0; side < 4; side++) job.window[side] = branch.box[side];
    job.sources = max(ones, others), job.targets = min(ones, others), job.old_length = branch.length, job.room = room;
    const Lists lists = {all.points + job.points, all.exposures + job.points, all.old + job.old};
    forest.scan(root, lists, ones < others ? others : 0, ones < others ? 0 : ones);
    return job;
}

// Job j is the branch at roots[order[j]].
extern "C" __global__ void make_jobs(const i64* steps, i64 count, i64 layer_count, i64 width, i64 height, Rule rule,
                                     int* node_of, u32* branch_of, u32* pieces, int* contacts, Branch* branches,
                                     const int* roots, const i64* order, i64 job_count, Job* jobs, int* points,
                                     u8* exposures, int* old, u64* taken) {
    const Forest forest = {{steps, count, int(width), int(height)}, node_of, branch_of, pieces, contacts, branches,
                           int(layer_count)};
    const Lists lists = {reinterpret_cast<Cell*>(points), exposures, old};
    for (i64 rank = warp_rank(); rank < job_count; rank += warp_count()) {
        const Job job = make_job(forest, rule, roots[order[rank]], lists, taken);
        if (lane() == 0) jobs[rank] = job;
    }
}
