/* The rows of a table in int8. Nothing sums along them, so each block of cells can have a scale of
 * its own, which for one more bit a cell leaves a fraction of the error of one scale for the row.
 * A row has its scales and then its bytes, in order. */
#include "Levels.h"

enum { BLOCK = 32 };

static int8_t* levels_of(Column row) {
    return (int8_t*) (row.words + divide_up(row.depth, BLOCK));
}

/* A NaN or an infinity makes its block NaN. */
static void pack(UNUSED const Tile* tile, Column row) {
    int8_t* levels = levels_of(row);
    for (int64_t first = 0; first < row.depth; first += BLOCK) {
        const int64_t end = lesser(first + BLOCK, row.depth);
        uint32_t largest = 0; /* sizes are in the order of their bits, and NaN is last */
        for (int64_t i = first; i < end; i++)
            largest = greater(largest, (Word){.single = fabsf(row.cells[i])}.bits);
        const double size = (Word){.bits = largest}.single;
        const float scale = steady_scale(size / TOP_WEIGHT + size * 0);
        const double inverse = inverse_of(scale);
        for (int64_t i = first; i < end; i++) levels[i] = nearest_level(row.cells[i], inverse);
        row.words[first / BLOCK].single = scale;
    }
}

static inline void widen(float* restrict cells, const int8_t* restrict levels, float scale,
                         int count) {
    for (int i = 0; i < count; i++) cells[i] = scale * levels[i];
}

/* A whole block has a constant count, so the compiler makes vectors of it. */
static void unpack(UNUSED const Tile* tile, Column row) {
    const int8_t* levels = levels_of(row);
    const Word* scale = row.words;
    int64_t i = 0;
    for (; i + BLOCK <= row.depth; i += BLOCK)
        widen(row.cells + i, levels + i, scale++->single, BLOCK);
    if (i < row.depth) widen(row.cells + i, levels + i, scale->single, row.depth - i);
}

const Tile INT8_TABLE = {.name = "int8 table",
                         .columns = 1,
                         .group = 4,
                         .spread = 1,
                         .block = BLOCK,
                         .pack = pack,
                         .unpack = unpack};
