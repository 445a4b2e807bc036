#include "Packed.h"

#include "Kernels/Cpu.h"
#include "Kernels/Pool.h"
#include "Tile.h"

/* 255·127 times this fits in an int32. */
enum { MAX_INT8_DEPTH = 1 << 16 };

/* A model whose matrices are no larger than this mostly stays in L2. */
enum { CACHED_CELLS = 1 << 17 };

/* With at least this depth and this many columns, a row's outliers cost little beside its product.
 */
enum { LARGE_SIDE = 512 };

/* A table that takes 16 bits is always float16: nothing multiplies by it, so the finer one wins. */
static const struct {
    const Tile* const* tiles;
    const Tile* table;
} FORMATS[] = {
    [SP_PRECISION_BFLOAT16] = {.tiles = BFLOAT16_TILES, .table = &FLOAT16_TABLE},
    [SP_PRECISION_INT8] = {.tiles = INT8_TILES, .table = &INT8_TABLE},
    [SP_PRECISION_FLOAT16] = {.tiles = FLOAT16_TILES, .table = &FLOAT16_TABLE},
};

static Status check_precision(sp_Precision precision) {
    REQUIRE((unsigned) precision < sizeof FORMATS / sizeof *FORMATS, "unknown precision %d",
            (int) precision);
    return STATUS_OK;
}

static const Tile* choose_tile(sp_Precision precision) {
    const Tile* const* tile = FORMATS[precision].tiles;
    while ((*tile)->isa > active_isa || (*tile)->needs & ~cpu_features) tile++;
    return *tile;
}

const char* sp_precision_kernel(sp_Precision precision) {
    if (check_precision(precision)) return NULL;
    return precision == SP_PRECISION_FULL ? instruction_set() : choose_tile(precision)->name;
}

Status plan_packed(Dtype dtype, sp_Precision precision, int64_t k, int64_t n, Packed* packed) {
    TRY(check_precision(precision));
    *packed = (Packed){.dtype = dtype, .k = k, .n = n};
    if (precision == SP_PRECISION_FULL || k == 0) return STATUS_OK;
    if (dtype != DTYPE_FLOAT32)
        return report_error(STATUS_BAD_TYPE, "a reduced precision needs float32, not %s",
                            dtype_name(dtype));
    REQUIRE(precision != SP_PRECISION_INT8 || k <= MAX_INT8_DEPTH,
            "int8 sums at most %d products, got %" PRId64, MAX_INT8_DEPTH, k);
    const Tile* tile = choose_tile(precision);
    packed->tile = tile->large && lesser(k, n) >= LARGE_SIDE ? tile->large : tile;
    return STATUS_OK;
}

bool can_round(void) {
    return choose_tile(SP_PRECISION_BFLOAT16)->pack_panel;
}

Packed plan_rounded(Dtype dtype, bool rounded, int64_t k, int64_t n) {
    rounded &= dtype == DTYPE_FLOAT32 && k != 0 && can_round();
    return (Packed){.dtype = dtype,
                    .tile = rounded ? choose_tile(SP_PRECISION_BFLOAT16) : NULL,
                    .k = k,
                    .n = n};
}

Packed plan_table(sp_Precision precision, int64_t rows, int64_t width) {
    return (Packed){
        .dtype = DTYPE_FLOAT32, .tile = FORMATS[precision].table, .k = width, .n = rows};
}

bool is_table(const Packed* packed) {
    return packed->tile && !packed->tile->multiply;
}

static int64_t columns_in_panel(const Packed* packed) {
    return packed->tile ? packed->tile->columns : panel_width(packed->dtype);
}

static int64_t rows_in_panel(const Packed* packed) {
    const Tile* tile = packed->tile;
    if (!tile) return packed->k;
    const int64_t scales = tile->block ? divide_up(packed->k, tile->block) : 0;
    return tile->header + scales + count_groups(packed->k, tile->group, tile->spread);
}

/* The first cell of a column. Its others follow a panel's width apart. */
static void* column_start(const Packed* packed, int64_t column) {
    const int64_t inside = column % columns_in_panel(packed);
    return cell_at(packed->cells, packed->dtype,
                   (column - inside) * rows_in_panel(packed) + inside);
}

Shape packed_shape(const Packed* packed) {
    const int64_t width = columns_in_panel(packed);
    const int64_t columns = multiply_sizes(divide_up(packed->n, width), width);
    return (Shape){.dtype = packed->dtype,
                   .rank = 1,
                   .size = {multiply_sizes(columns, rows_in_panel(packed))}};
}

typedef struct {
    const Packed* packed;
    Matrix matrix;
    int64_t first;
    bool packing;
} Move;

static void move_columns(const void* context, int64_t first, int64_t count) {
    const Move* move = context;
    const Packed* packed = move->packed;
    const Tile* tile = packed->tile;
    const Dtype dtype = packed->dtype;
    const int64_t width = columns_in_panel(packed), step = move->matrix.row;
    for (int64_t j = first; j < first + count; j++) {
        void* outside = cell_at(move->matrix.data, dtype, j * move->matrix.column);
        void* inside = column_start(packed, move->first + j);
        const Column column = {.cells = outside,
                               .step = step,
                               .depth = packed->k,
                               .words = inside,
                               .place = (move->first + j) % width};
        if (tile)
            (move->packing ? tile->pack : tile->unpack)(tile, column);
        else if (move->packing)
            for (int64_t p = 0; p < packed->k; p++)
                write_real(inside, dtype, p * width, read_cell(outside, dtype, p * step));
        else
            for (int64_t p = 0; p < packed->k; p++)
                write_real(outside, dtype, p * step, read_cell(inside, dtype, p * width));
    }
}

static void pack_panel(const void* context, int64_t panel) {
    const Move* move = context;
    const Packed* packed = move->packed;
    const int64_t column = panel * packed->tile->columns;
    Matrix b = move->matrix;
    b.data = (const float*) b.data + column * b.column;
    packed->tile->pack_panel(packed->tile, b, packed->k,
                             lesser(packed->tile->columns, packed->n - column),
                             column_start(packed, column));
}

void pack_whole(const Packed* packed, Matrix source) {
    if (!packed->tile) {
        pack_matrix(packed->dtype, source, packed->k, packed->n, packed->cells);
        return;
    }
    parallel_for(divide_up(packed->n, packed->tile->columns), 0.4 * packed->k * packed->n,
                 pack_panel, &(Move){.packed = packed, .matrix = source});
}

/* Whole panels of full precision take the GEMM's own, quicker way. */
void pack_columns(const Packed* packed, Matrix source, int64_t first, int64_t count) {
    const Move move = {.packed = packed, .matrix = source, .first = first, .packing = true};
    if (packed->tile) {
        parallel_ranges(count, 8. * packed->k, move_columns, &move);
        return;
    }
    const int64_t width = columns_in_panel(packed);
    const int64_t head = lesser((width - first % width) % width, count);
    const int64_t tail = first + count == packed->n ? 0 : (count - head) % width;
    move_columns(&move, 0, head);
    move_columns(&move, count - tail, tail);
    source.data = cell_at(source.data, packed->dtype, head * source.column);
    pack_matrix(packed->dtype, source, packed->k, count - head - tail,
                column_start(packed, first + head));
}

void unpack_columns(const Packed* packed, Matrix target, int64_t first, int64_t count) {
    const Move move = {.packed = packed, .matrix = target, .first = first};
    parallel_ranges(count, 4. * packed->k, move_columns, &move);
}

void unpack_row(const Packed* table, int64_t row, float* cells) {
    Word* words = (Word*) table->cells + row * rows_in_panel(table);
    table->tile->unpack(table->tile,
                        (Column){.cells = cells, .step = 1, .depth = table->k, .words = words});
}

/* In words. Each row starts on a cache line. */
static int64_t prepared_stride(const Packed* packed) {
    const Tile* tile = packed->tile;
    const int64_t words = count_groups(packed->k, tile->group, tile->spread) * tile->passes;
    return ROW_HEADER + align_bytes(words * sizeof(Word)) / sizeof(Word);
}

int64_t prepared_bytes(const Packed* packed, int64_t rows) {
    if (!packed->tile) return 0;
    return multiply_sizes(add_sizes(rows, packed->tile->rows),
                          prepared_stride(packed) * sizeof(Word));
}

typedef struct {
    const Packed* packed;
    Matrix rows, prepared;
    int64_t count;
} Preparation;

static void prepare_range(const void* context, int64_t first, int64_t count) {
    const Preparation* job = context;
    for (int64_t row = first; row < first + count; row++)
        job->packed->tile->prepare(
            job->packed->tile, (const float*) job->rows.data + row * job->rows.row, job->packed->k,
            (Word*) job->prepared.data + row * job->prepared.row);
}

static void prepare_across(const void* context, int64_t run) {
    const Preparation* job = context;
    const Tile* tile = job->packed->tile;
    const int64_t row = run * tile->spread;
    Matrix a = job->rows;
    a.data = (const float*) a.data + row * a.row;
    tile->prepare_rows(a, lesser(tile->spread, job->count - row), job->packed->k,
                       (Word*) job->prepared.data + row * job->prepared.row, job->prepared.row);
}

Matrix prepare_rows(const Packed* packed, Matrix a, int64_t rows, void* scratch) {
    if (!packed->tile) return a;
    const Preparation job = {.packed = packed,
                             .rows = a,
                             .prepared = row_major(scratch, prepared_stride(packed)),
                             .count = rows};
    if (a.column == 1)
        parallel_ranges(rows, 60 + 0.5 * packed->k, prepare_range, &job);
    else
        parallel_for(divide_up(rows, packed->tile->spread), 0.4 * rows * packed->k, prepare_across,
                     &job);
    return job.prepared;
}

Gemm product_by(const Packed* packed, int64_t first, int64_t count) {
    return (Gemm){.dtype = packed->dtype,
                  .n = count,
                  .k = packed->k,
                  .packed = column_start(packed, first),
                  .tile = packed->tile,
                  .streamed = packed->k * packed->n > CACHED_CELLS};
}

static int64_t panel_bytes(const Packed* packed) {
    const Shape shape = packed_shape(packed);
    return align_bytes(shape_bytes(&shape));
}

/* The depth and both other sides take each role in turn. */
int64_t rounding_bytes(Dtype dtype, int64_t m, int64_t n, int64_t k) {
    if (!plan_rounded(dtype, true, 1, 1).tile) return 0;
    if (m < 0 || n < 0 || k < 0) return SIZE_UNKNOWN;
    const int64_t sides[] = {m, n, k};
    int64_t most = 0;
    for (int role = 0; role < 6; role++) {
        const int depth = role / 2, columns = (depth + 1 + role % 2) % 3;
        const Packed b = plan_rounded(dtype, true, sides[depth], sides[columns]);
        most = greater(most,
                       add_sizes(panel_bytes(&b), prepared_bytes(&b, sides[3 - depth - columns])));
    }
    return most;
}

void gemm_rounded(void* scratch, Gemm job) {
    Packed b = plan_rounded(job.dtype, scratch, job.k, job.n);
    if (b.tile && job.m > 0) {
        b.cells = scratch;
        pack_whole(&b, job.b);
        job.a = prepare_rows(&b, job.a, job.m, (char*) scratch + panel_bytes(&b));
        job.packed = b.cells;
        job.tile = b.tile;
        job.streamed = b.k * b.n > CACHED_CELLS;
    }
    gemm(&job);
}
