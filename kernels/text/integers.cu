// Parsing a block of text whose lines are rows of integers.
//
// A thread parses the lines that start in its SPAN bytes. The first launch checks them and counts the rows. A prefix
// sum over the counts tells each thread where its rows go, and the second launch stores them.
//
// Only the plainest text is clean: whatever might be an error, or be read in two ways, is left to the host's parser.
#include "primitives/warp.cuh"
#include "text/structs.py"

constexpr int SPAN = 64;
constexpr int MAX_CELLS = sizeof(Layout::cells) / sizeof(Cell);
constexpr int MAX_DIGITS = 18;  // These always fit an i64.
// Bounds a thread's work. The rest of a longer line reads as zero bytes, which are never clean.
constexpr int MAX_LINE = 4096;

struct Cursor {
    const u8* text;
    int at, size, limit;
    int byte;  // The one at `at`. The block's end reads as a line feed.

    __device__ void advance() {
        at++;
        byte = at >= size ? '\n' : at < limit ? text[at] : 0;
    }

    __device__ bool take(int wanted) {
        if (byte != wanted) return false;
        advance();
        return true;
    }

    __device__ bool take_blanks() {
        const int first = at;
        while (byte == ' ' || byte == '\t') advance();
        return at > first;
    }

    // Stops on the line feed.
    __device__ bool ends_line() {
        take('\r');
        return byte == '\n';
    }

    __device__ bool take_integer(i64& value) {
        const bool negative = take('-');
        int digits = 0;
        for (value = 0; byte >= '0' && byte <= '9' && digits < MAX_DIGITS; digits++, advance())
            value = 10 * value + (byte - '0');
        if (negative) value = -value;
        return digits > 0 && !(negative && value == 0);  // In a column of reals, -0 keeps its sign.
    }
};

__device__ inline bool starts_comment(const Layout& layout, int byte) {
    return byte < 128 && (byte < 64 ? layout.comments[0] : layout.comments[1]) >> byte % 64 & 1;
}

// A spreadsheet's #N/A is no comment, and a quote may open a cell of several lines.
__device__ inline bool take_comment(Cursor& line) {
    if (line.take('#') && line.byte >= 'A' && line.byte <= 'Z') return false;
    while ((line.byte >= ' ' && line.byte <= '~' && line.byte != '"') || line.byte == '\t') line.advance();
    return line.ends_line();
}

// A negative `row` stores nothing.
__device__ inline bool take_row(Cursor& line, const Layout& layout, int row) {
    if (!layout.delimiter) line.take_blanks();
    if (layout.letter && !line.take(layout.letter)) return false;
#pragma unroll
    for (int place = 0; place < MAX_CELLS; place++) {
        if (place >= layout.width) continue;
        const Cell& cell = layout.cells[place];
        if ((place > 0 || layout.letter) && !(layout.delimiter ? line.take(layout.delimiter) : line.take_blanks()))
            return false;
        i64 value;
        if (!line.take_integer(value) || value < cell.low || value > cell.high) return false;
        if (row < 0 || !cell.address) continue;
        if (cell.wide) reinterpret_cast<i64*>(cell.address)[row] = value - cell.base;
        else reinterpret_cast<int*>(cell.address)[row] = int(value - cell.base);
    }
    if (!layout.delimiter) line.take_blanks();
    return line.ends_line();
}

// With `outcome`, writes each span's number of rows to `rows`. Without, `rows` has their inclusive prefix sum.
extern "C" __global__ void parse_rows(const u8* __restrict__ text, i64 size, Layout layout, int* rows,
                                      Outcome* outcome) {
    const i64 span = thread_rank();
    if (span * SPAN >= size) return;
    const int end = int(min((span + 1) * SPAN, size)), first_row = outcome || span == 0 ? 0 : rows[span - 1];
    int start = int(span * SPAN), found = 0, skipped = 0;
    while (start > 0 && start < end && text[start - 1] != '\n') start++;
    while (start < end) {
        Cursor line{text, start, int(size), start + MAX_LINE, text[start]};
        const bool is_empty = line.byte == '\r' || line.byte == '\n', is_comment = starts_comment(layout, line.byte);
        const bool clean = is_empty     ? line.ends_line()
                           : is_comment ? take_comment(line)
                                        : take_row(line, layout, outcome ? -1 : first_row + found);
        if (!clean) {
            if (outcome) outcome->unclean = 1;
            break;
        }
        if (is_empty || is_comment) skipped++;
        else found++;
        start = line.at + 1;
    }
    if (!outcome) return;
    rows[span] = found;
    if (skipped) atomicAdd(&outcome->skipped_lines, u32(skipped));
}
