#define PANEL (2 * LANES)
#define Slab KERNEL(slab)
/* Panels in a tile of packed weights. Two need 32 registers, and take a fifth fewer instructions.
 */
#define ABREAST (VECTOR_BYTES == 64 ? 2 : 1)

/* Rows `first` to `first` + `depth` of the panel of b that starts at `column`. */
static void KERNEL(pack_panel)(Matrix b, int64_t first, int64_t depth, int64_t column, int64_t n,
                               void* packed) {
    const real* source = (const real*) b.data + first * b.row + column * b.column;
    const int width = lesser(PANEL, n - column);
    real* panel = packed;
    if (b.column == 1 && width == PANEL) {
        for (int64_t p = 0; p < depth; p++, source += b.row, panel += PANEL) {
            store(panel, load(source, LANES), LANES);
            store(panel + LANES, load(source + LANES, LANES), LANES);
        }
    } else if (b.column == 1) {
        const int low = lesser(width, LANES), high = width - low;
        for (int64_t p = 0; p < depth; p++, source += b.row, panel += PANEL) {
            store(panel, load(source, low), LANES);
            store(panel + LANES, load(source + low, high), LANES);
        }
    } else if (b.row == 1 && width == PANEL && depth >= LANES) {
        for (int half = 0; half < PANEL; half += LANES)
            for (int64_t next = 0; next < depth; next += LANES) {
                const int64_t p = lesser(next, depth - LANES); /* the last square overlaps */
                vec square[LANES];
                UNROLLED
                for (int j = 0; j < LANES; j++)
                    square[j] = load(source + (half + j) * b.column + p, LANES);
                transpose_vectors(square);
                UNROLLED
                for (int j = 0; j < LANES; j++)
                    store(panel + (p + j) * PANEL + half, square[j], LANES);
            }
    } else {
        if (width < PANEL) memset(panel, 0, depth * PANEL * sizeof(real));
        if (b.row == 1)
            transpose_block(REAL_DTYPE, panel, PANEL, source, b.column, width, depth, false);
        else
            for (int64_t p = 0; p < depth; p++)
                for (int j = 0; j < width; j++)
                    panel[p * PANEL + j] = source[p * b.row + j * b.column];
    }
}

/* What the tiles of one slab of depth share. */
typedef struct {
    int64_t depth, a_row, a_column, b_row, b_panel, c_row;
    bool accumulate;
    uintptr_t next; /* the slab of packed b that follows, or 0 */
} Slab;

/* The register tile: `rows` × `panels` panels of c, of which `width` columns exist. Every cell sums
 * its products in the same order, whatever the tile. If `fetching`, it meanwhile fetches the
 * cache lines from `ahead` on, `stride` bytes a step. */
INLINE void KERNEL(tile)(int rows, int panels, const Slab* slab, const real* a, const real* b,
                         const real* bias, real* c, int width, bool fetching, uintptr_t ahead,
                         int stride) {
    const int vectors = 2 * panels;
    const int64_t a_row = slab->a_row, a_column = slab->a_column, c_row = slab->c_row;
    const int64_t b_row = slab->b_row, b_panel = slab->b_panel;
    const bool accumulate = slab->accumulate;
    vec sums[TILE_ROWS][8];
    UNROLLED
    for (int r = 0; r < rows; r++) {
        __builtin_prefetch(c + r * c_row, 1);
        __builtin_prefetch(c + r * c_row + width - 1, 1);
        UNROLLED
        for (int v = 0; v < vectors; v++) sums[r][v] = splat(0);
    }
    PRAGMA(GCC unroll 2)
    for (int64_t left = slab->depth; left > 0; left--, a += a_column, b += b_row) {
        vec line[8];
        if (fetching) ahead += stride;
        UNROLLED
        for (int panel = 0; fetching && panel < panels; panel++)
            __builtin_prefetch((const void*) (ahead + panel * b_panel * sizeof(real)), 0, 2);
        UNROLLED
        for (int v = 0; v < vectors; v++)
            line[v] = load(b + v / 2 * b_panel + v % 2 * LANES, LANES);
        UNROLLED
        for (int r = 0; r < rows; r++) {
            const vec factor = splat(a[r * a_row]);
            UNROLLED
            for (int v = 0; v < vectors; v++) sums[r][v] = vfma(factor, line[v], sums[r][v]);
        }
    }
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        const int n = width - v * LANES;
        if (panels > 1 || n >= LANES) {
            const vec shift = bias ? load(bias + v * LANES, LANES) : splat(0);
            UNROLLED
            for (int r = 0; r < rows; r++)
                emit(c + r * c_row + v * LANES, sums[r][v] + shift, LANES, accumulate);
        } else if (n > 0) {
            const vec shift = bias ? load(bias + v * LANES, n) : splat(0);
            UNROLLED
            for (int r = 0; r < rows; r++)
                emit(c + r * c_row + v * LANES, sums[r][v] + shift, n, accumulate);
        }
    }
}

/* Runs `rows` rows of a down `panels` panels. Each tile fetches its share of the next slab. */
INLINE void KERNEL(sweep_tiles)(int panels, bool fetching, const Slab* slab, int64_t rows,
                                const real* a, const real* b, const real* bias, real* c,
                                int width) {
    const int tiles = divide_up(rows, TILE_ROWS);
    const int stride = lesser(divide_up(PANEL * sizeof(real), tiles), ALIGNMENT);
    uintptr_t ahead = slab->next;
    for (int take; rows > 0; rows -= take, a += take * slab->a_row, c += take * slab->c_row) {
        /* A tile of under four rows waits on its own sums, so 7, 8 and 9 are halved. */
        take = rows > TILE_ROWS && rows < 10 ? (rows + 1) / 2 : lesser(rows, TILE_ROWS);
        switch (take) {
        case 6: KERNEL(tile)(6, panels, slab, a, b, bias, c, width, fetching, ahead, stride); break;
        case 5: KERNEL(tile)(5, panels, slab, a, b, bias, c, width, fetching, ahead, stride); break;
        case 4: KERNEL(tile)(4, panels, slab, a, b, bias, c, width, fetching, ahead, stride); break;
        case 3: KERNEL(tile)(3, panels, slab, a, b, bias, c, width, fetching, ahead, stride); break;
        case 2: KERNEL(tile)(2, panels, slab, a, b, bias, c, width, fetching, ahead, stride); break;
        default: KERNEL(tile)(1, panels, slab, a, b, bias, c, width, fetching, ahead, stride);
        }
        ahead += stride * slab->depth;
    }
}

static __attribute__((noinline)) void KERNEL(sweep)(const Slab* slab, int64_t rows, const real* a,
                                                    const real* b, const real* bias, real* c,
                                                    int width) {
    if (ABREAST > 1 && width > PANEL && slab->next)
        KERNEL(sweep_tiles)(ABREAST, true, slab, rows, a, b, bias, c, width);
    else if (ABREAST > 1 && width > PANEL)
        KERNEL(sweep_tiles)(ABREAST, false, slab, rows, a, b, bias, c, width);
    else if (slab->next)
        KERNEL(sweep_tiles)(1, true, slab, rows, a, b, bias, c, width);
    else
        KERNEL(sweep_tiles)(1, false, slab, rows, a, b, bias, c, width);
}

/* One to three rows keep the multipliers busy by spanning several panels. */
static __attribute__((noinline)) void KERNEL(wide)(const Slab* slab, int rows, const real* a,
                                                   const real* b, const real* bias, real* c) {
    if (rows == 1)
        KERNEL(tile)(1, 4, slab, a, b, bias, c, 4 * PANEL, false, 0, 0);
    else if (rows == 2)
        KERNEL(tile)(2, 2, slab, a, b, bias, c, 2 * PANEL, false, 0, 0);
    else
        KERNEL(tile)(3, 2, slab, a, b, bias, c, 2 * PANEL, false, 0, 0);
}

#include "Products.inc"

/* With one term there is nothing to keep in registers, and rows stream better than tiles. */
static void KERNEL(outer_product)(const Gemm* job, Block block) {
    const real* b = (const real*) job->b.data + block.column;
    for (int64_t r = block.row; r < block.row + block.rows; r++) {
        const real a = ((const real*) job->a.data)[r * job->a.row];
        real* c = (real*) job->c + r * job->c_step + block.column;
        if (job->accumulate)
            EACH_VECTOR(block.columns, emit(c + i, a * load(b + i, n), n, true));
        else
            EACH_VECTOR(block.columns, store(c + i, a * load(b + i, n), n));
    }
}

static void KERNEL(multiply_block)(const Gemm* job, Block block) {
    if (job->k == 1 && job->b.column == 1 && !job->bias && !job->product) {
        KERNEL(outer_product)(job, block);
        return;
    }
    _Alignas(ALIGNMENT) real spare[ABREAST * SLAB_DEPTH * PANEL];
    const int64_t end = block.column + block.columns, wide = (block.rows == 1 ? 4 : 2) * PANEL;
    const int64_t slabs = greater(divide_up(job->k, SLAB_DEPTH), 1);
    const int64_t depth = slabs == 1 ? job->k : divide_up(job->k, slabs);
    /* Packing b does not pay for a few rows, or if b is shallow enough to stay in L1 as it is. */
    const bool direct = job->b.column == 1 && (block.rows <= 2 * TILE_ROWS || job->k <= 32);
    /* Two slabs do not stay in L1, which costs more than it saves unless many rows pass them. */
    const bool abreast = !job->product && block.rows > 4 * TILE_ROWS;
    for (int64_t p = 0; p == 0 || p < job->k; p += greater(depth, 1)) {
        Slab slab = {.depth = lesser(depth, job->k - p),
                     .a_row = job->a.row,
                     .a_column = job->a.column,
                     .c_row = job->c_step,
                     .accumulate = job->accumulate || p > 0};
        const real* a = (const real*) job->a.data + block.row * job->a.row + p * job->a.column;
        for (int64_t j = block.column, width; j < end; j += width) {
            const real *b = spare, *bias = job->bias && p == 0 ? (const real*) job->bias + j : NULL;
            real* c = (real*) job->c + block.row * job->c_step + j;
            width = lesser(PANEL, end - j);
            slab.b_row = PANEL;
            if (job->packed) {
                if (abreast && j + ABREAST * PANEL <= end) width = ABREAST * PANEL;
                b = (const real*) job->packed + j * job->k + p * PANEL;
                slab.b_panel = job->k * PANEL;
                const int64_t next = j + width < end ? (j + width) * job->k + p * PANEL
                                     : p + depth < job->k
                                         ? block.column * job->k + (p + depth) * PANEL
                                         : (j + width) * job->k;
                slab.next = job->streamed ? (uintptr_t) job->packed + next * sizeof(real) : 0;
            } else if (direct && width == PANEL) {
                b = (const real*) job->b.data + p * job->b.row + j;
                slab.b_row = job->b.row;
                slab.b_panel = PANEL;
            } else {
                if (abreast && j + ABREAST * PANEL <= end) width = ABREAST * PANEL;
                slab.b_panel = slab.depth * PANEL;
                for (int i = 0; i < width; i += PANEL)
                    KERNEL(pack_panel)(job->b, p, slab.depth, j + i, end, spare + i * slab.depth);
            }
            if (job->product) {
                KERNEL(sweep_product)(job->product, &slab, block.rows, a, b, c, width);
            } else if (b != spare && block.rows <= 3 && j + wide <= end) {
                KERNEL(wide)(&slab, block.rows, a, b, bias, c);
                width = wide;
            } else {
                KERNEL(sweep)(&slab, block.rows, a, b, bias, c, width);
            }
        }
    }
}

/* Halves the rows until they are few, so that rounding grows with their logarithm. */
static void KERNEL(add_rows)(const void* cells, int64_t step, int64_t rows, int64_t columns,
                             void* sums, bool accumulate) {
    const real* x = cells;
    if (rows > 32) {
        real half[SUM_COLUMNS];
        KERNEL(add_rows)(x, step, rows / 2, columns, half, false);
        KERNEL(add_rows)(x + rows / 2 * step, step, rows - rows / 2, columns, half, true);
        EACH_VECTOR(columns, emit((real*) sums + i, load(half + i, n), n, accumulate));
        return;
    }
    if (!accumulate) memset(sums, 0, columns * sizeof(real));
    int64_t r = 0;
    for (; r + 4 <= rows; r += 4, x += 4 * step)
        EACH_VECTOR(columns, {
            const vec upper = load(x + i, n) + load(x + step + i, n);
            const vec lower = load(x + 2 * step + i, n) + load(x + 3 * step + i, n);
            emit((real*) sums + i, upper + lower, n, true);
        });
    for (; r < rows; r++, x += step)
        EACH_VECTOR(columns, emit((real*) sums + i, load(x + i, n), n, true));
}

#undef PANEL
#undef ABREAST
#undef Slab
