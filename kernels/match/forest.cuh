// The alternating trees of search.cu.
//
// Every unmatched vertex is the root of a tree, and is that tree's id. A tree claims matched vertices of the other side
// (its inner vertices), and continues from their mates (its outer vertices), but only after seeing that no other tree
// has claimed the mate. So the trees are disjoint, and a matched pair that is claimed from both ends joins a row's tree
// and a column's tree into an augmenting path.
#include "match/bipartite.cuh"

// In place of the tree of a settled vertex, which no tree may claim.
constexpr Vertex EXCLUDED = NO_VERTEX - 1;

// Two bits per tree, encoded so that each transition is one atomic AND or OR.
enum TreeState : u32 { GROWING = 0, LOCKED = 1, MET = 3, DEAD = 2 };

struct Forest {
    Node* nodes;
    u32* states;  // by root

    __device__ static int shift(Vertex tree) { return tree % 16 * 2; }
    __device__ TreeState set(Vertex tree, u32 bits) const {
        return TreeState(atomicOr(&states[tree / 16], bits << shift(tree)) >> shift(tree) & 3);
    }
    __device__ void clear_low_bit(Vertex tree) const { atomicAnd(&states[tree / 16], ~(1u << shift(tree))); }

    __device__ bool grows(Vertex tree) const {
        return (load_volatile(&states[tree / 16]) >> shift(tree) & 3) <= LOCKED;
    }

    // Trees die only between levels, so a cached state is current.
    __device__ bool is_unclaimed(const Node& node) const {
        return node.tree == NO_VERTEX || (states[node.tree / 16] >> shift(node.tree) & 3) == DEAD;
    }

    // Reserves both trees for one augmenting path. If this fails, another meeting has succeeded or is about to.
    __device__ bool join(Vertex one, Vertex other) const {
        const Vertex row_tree = min(one, other), col_tree = max(one, other);
        if (!grows(col_tree) || set(row_tree, LOCKED) != GROWING) return false;
        const bool joined = set(col_tree, MET) == GROWING;
        if (joined) set(row_tree, MET);
        else clear_low_bit(row_tree);
        return joined;
    }

    // Flips the path from an inner vertex to its root, and marks the tree as dead, which releases its claims.
    __device__ void augment(Vertex inner) const {
        Vertex parent = nodes[inner].parent;
        while (true) {
            const Node below = nodes[parent];
            const Vertex outer = below.mate == NO_VERTEX ? parent : below.mate;
            nodes[inner].mate = outer;
            nodes[outer].mate = inner;
            if (outer == parent) break;
            inner = parent;
            parent = below.parent;
        }
        clear_low_bit(parent);
    }
};
