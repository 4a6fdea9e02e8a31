// The graph that first_matching.cu and search.cu work on.
#include "match/structs.py"
#include "primitives/rounds.cuh"

// Rows come first and then columns, in one unsigned numbering.
using Vertex = u32;
constexpr Vertex NO_VERTEX = 0xffffffffu;

struct Bipartite {
    const Offset* row_ptr;
    const int* row_cols;
    const Offset* col_ptr;
    const int* col_rows;
    int* row_to_col;
    int* col_to_row;
    u32 rows, vertices;

    __device__ bool is_row(Vertex v) const { return v < rows; }
    // A vertex's index within its own side, which is what the indices and the mates store.
    __device__ int index_of(Vertex v) const { return is_row(v) ? v : v - rows; }
    __device__ Vertex opposite(Vertex v, int index) const { return is_row(v) ? rows + index : index; }
    __device__ const Offset* offsets(Vertex v) const { return is_row(v) ? row_ptr + v : col_ptr + (v - rows); }
    __device__ const int* indices(Vertex v) const { return is_row(v) ? row_cols : col_rows; }
    __device__ int& mate(Vertex v) const { return is_row(v) ? row_to_col[v] : col_to_row[v - rows]; }
};

// A byte per vertex, which the first matching passes to the search. Vertices that are still open have higher values,
// which grow with the degree.
enum Status : u8 {
    SETTLED,  // Some maximum matching treats all settled vertices as this one does, so the search leaves them out.
    TENTATIVE,  // Matched or left without choices by a heuristic, so the search may change that.
};
