/* Weights in a reduced precision, and the register tiles that multiply by them.
 *
 * A word is 32 bits: four int8 or two 16-bit weights, from different depths. A panel has `header`
 * rows of `columns` words, and then one such row for each group of depths. A row of activations is
 * prepared once, into words that pair with those. The depths of a word lie `spread` apart, a
 * vector's lanes, so that preparing needs shifts and no shuffle.
 *
 * A table that is only looked up has a Tile too. Each of its rows is a panel of one column, and
 * nothing multiplies by it. */
#pragma once

#include "Gemm.h"

typedef union {
    uint32_t bits;
    int32_t integer;
    float single;
} Word;

/* One column of a matrix, and its place in a panel. */
typedef struct {
    float* cells;
    int64_t step, depth;
    Word* words; /* a row's `columns` apart */
    int place;   /* among those columns */
} Column;

typedef struct tile {
    const char* name;
    int isa;        /* the row of kernels that it goes with */
    unsigned needs; /* of cpu_features */
    int columns, header, group, spread;
    int rows;                 /* it reads a whole multiple of so many prepared rows; or 0 */
    int passes;               /* prepared words for each word of weights */
    int block;                /* a table's: the cells that share a word for their scale; or 0 */
    int pair_limit;           /* int8: the largest sum of two neighbouring weights */
    int top_level;            /* int8: the largest activation */
    int outliers;             /* int8: the most cells that a row of activations keeps apart */
    const struct tile* large; /* takes this one's place for a large matrix; or NULL */
    void (*pack)(const struct tile* tile, Column column);
    void (*unpack)(const struct tile* tile, Column column);
    /* Where it rounds both sides, and so can train, two more ways for a matrix that may be stored
     * either way round. One packs a whole panel, and one prepares up to `spread` rows. */
    void (*pack_panel)(const struct tile* tile, Matrix b, int64_t depth, int width, Word* panel);
    void (*prepare_rows)(Matrix a, int rows, int64_t depth, Word* prepared, int64_t step);
    void (*prepare)(const struct tile* tile, const float* row, int64_t depth, Word* prepared);
    /* The job's `a` is prepared rows, with a stride in words, and `packed` is panels. */
    void (*multiply)(const Gemm* job, Block block);
} Tile;

/* A prepared row starts with its scale, its zero point and its count of outliers, and then has the
 * place and the value of each. Its words start two cache lines on. With AMX, the count only says
 * whether it needs the second plane of words that follows the first. */
enum { ROW_SCALE, ROW_ZERO, ROW_COUNT, ROW_OUTLIERS, ROW_HEADER = 2 * ALIGNMENT / sizeof(Word) };
enum { MAX_OUTLIERS = (ROW_HEADER - ROW_OUTLIERS) / 2 };

/* Each list has the fastest first, and ends with NULL. */
extern const Tile* const INT8_TILES[];
extern const Tile* const BFLOAT16_TILES[];
extern const Tile* const FLOAT16_TILES[];

/* The formats of a table, which are the same on every CPU. */
extern const Tile INT8_TABLE, FLOAT16_TABLE;

/* The rows of words that a depth needs, in whole runs of `spread`. */
static inline int64_t count_groups(int64_t depth, int group, int spread) {
    return divide_up(depth, group * spread) * spread;
}

/* The depth of part `part` of the words in row `row`. */
static inline int64_t depth_of(const Tile* tile, int64_t row, int part) {
    const int64_t lane = row & (tile->spread - 1);
    return (row - lane) * tile->group + part * tile->spread + lane;
}

/* A column's cell at such a depth, which may be in the padding. */
static inline float weight_at(Column column, int64_t depth) {
    return depth < column.depth ? column.cells[depth * column.step] : 0;
}
