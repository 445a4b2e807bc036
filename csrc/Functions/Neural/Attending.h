/* What attention's driver and its kernels share: a call, its parts, and where their cells lie. */
#pragma once

#include "Functions/Attention.h"
#include "Functions/ShapeRules.h"
#include "Functions/Traversal.h"
#include "Lines.h"

#include <stdatomic.h>

enum {
    KEY_BLOCK = 64,
    MANY_QUERIES = 320,                    /* enough to pay for a copy of what they all read */
    LINE_BYTES = QUERY_VECTORS * ALIGNMENT /* room for one cell of each query of a block */
};

/* A window that no sequence fills, and that a position can be added to. */
#define NO_WINDOW (INT64_MAX / 2)

/* DeBERTa's, in the order of their tables: position queries, and position keys. */
typedef enum { POSITION_TO_CONTENT, CONTENT_TO_POSITION, TERM_COUNT } Term;

typedef struct {
    Function function;
    Attention_settings settings;
    int64_t kv_heads, window;
    bool relative, reduced, terms[TERM_COUNT];
} Attention;

/* Neighbouring distances of one bucket share a slot. This is its row of the tables, and how many
 * slots from it on have consecutive rows. */
typedef struct {
    int64_t row, length;
} Run;

/* One call. */
typedef struct {
    const Attention* self;
    const Call* call;
    const Tensor *mask, *table;
    double scale, dropout, cycles;
    int64_t group;          /* heads that share their keys and values */
    int64_t depth, breadth; /* a head's columns of q and k, and of v */
    int64_t behind, ahead;  /* how far a query sees */
    int64_t sequences;
    int64_t *query_starts, *key_starts; /* rows; one more than there are sequences */
    int64_t reach;                      /* the longest distance with a bucket of its own */
    int64_t* slots;                     /* one for each such distance */
    Run* runs;                          /* one for each slot */
    bool packed, rounded;
    int64_t span; /* the sequences of one task */
    /* Each worker has its own part of the scratch, and takes the next group that is left. */
    char* room;
    int64_t room_bytes;
    int64_t line_bytes, key_bytes; /* of its first two stretches; any copies follow */
    _Atomic int64_t* next;
} Attending;

/* One head of one sequence. */
typedef struct {
    const Attending* job;
    int64_t number;
    int64_t first_query, queries, first_key, keys;
    void *room, *key_lines, *copies;
    Matrix k, v, tables[TERM_COUNT]; /* its columns of those inputs, or copies of them */
} Head;

/* Some of its queries by some of its keys. */
typedef struct {
    int64_t query, key;
    int queries, keys, vectors;
} Patch;

/* A vector of `tokens` queries against `others` keys, or the reverse. Lane l and counterpart c meet
 * on diagonal c + LANES - 1 - l, and all on a diagonal are equally far apart. */
typedef struct {
    Term term;
    int tokens, others;
    int64_t origin, direction; /* diagonal d has the place origin + direction·d among the buckets */
    int64_t least, most;       /* the places that occur */
} Strip;

/* A head's words of two bfloat16, and its sums. Each part is whole squares. */
typedef struct {
    Matrix k, v;  /* a row for each key; for each column */
    float *q, *y; /* lines */
    int64_t bytes;
} Rounded;

static inline Rounded carve_rounded(void* room, int64_t keys, int64_t depth, int64_t breadth) {
    if (keys < 0 || depth < 0 || breadth < 0) return (Rounded) {.bytes = SIZE_UNKNOWN};
    const int64_t deep = count_groups(depth, 2, SIDE), broad = count_groups(breadth, 1, SIDE);
    const int64_t pairs = count_groups(keys, 2, SIDE) | SIDE; /* odd, to spread over the cache */
    Carver carver = {.block = room};
    Rounded parts;
    parts.k = row_major(carve(&carver, multiply_sizes(pairs, deep), 2 * sizeof(float)), deep);
    parts.v = row_major(carve(&carver, multiply_sizes(pairs, broad), sizeof(float)), pairs);
    parts.q = carve(&carver, deep, LINE_BYTES);
    parts.y = carve(&carver, broad, LINE_BYTES);
    parts.bytes = carver.used;
    return parts;
}

static inline int table_input(const Attention* self) {
    return 3 + self->settings.masked;
}

static inline int term_count(const Attention* self) {
    return self->terms[POSITION_TO_CONTENT] + self->terms[CONTENT_TO_POSITION];
}

static inline int term_input(const Attention* self, Term term) {
    return 3 + (term == CONTENT_TO_POSITION && self->terms[POSITION_TO_CONTENT]);
}

static inline int buckets_input(const Attention* self) {
    return 3 + term_count(self);
}

static inline int lengths_input(const Attention* self) {
    return term_count(self) ? buckets_input(self) + 1 : table_input(self) + self->relative;
}

/* A head's columns of a tensor of queries, from one of its sequence's rows on. */
static inline Matrix query_rows(const Head* head, const Tensor* tensor, int64_t row) {
    const int64_t step = row_width(&tensor->shape);
    const int64_t column = head->number * (step / head->job->self->settings.heads);
    return row_major(cells_from(tensor, (head->first_query + row) * step + column), step);
}

static inline Matrix key_rows(const Head* head, const Tensor* tensor, int64_t row) {
    const int64_t step = row_width(&tensor->shape);
    const int64_t column = head->number / head->job->group * (step / head->job->self->kv_heads);
    return row_major(cells_from(tensor, (head->first_key + row) * step + column), step);
}

static inline Matrix position_rows(const Head* head, const Tensor* table, int64_t row) {
    const int64_t step = row_width(&table->shape);
    return row_major(cells_from(table, row * step + head->number * head->job->depth), step);
}

static inline Matrix rows_from(Matrix rows, int64_t row, Dtype dtype) {
    return row_major(cell_at(rows.data, dtype, row * rows.row), rows.row);
}

/* Where a head's queries keep their peaks. Their shares follow. */
static inline int64_t moments_offset(const Head* head) {
    return 2 * (head->first_query * head->job->self->settings.heads + head->number * head->queries);
}

static inline int64_t mask_offset(const Head* head, int64_t query, int64_t key) {
    const Attending* job = head->job;
    const Shape* mask = &job->mask->shape;
    const int64_t row = mask->size[0] == 1 ? 0 : (job->packed ? head->first_query : 0) + query;
    return row * mask->size[1] + (job->packed ? head->first_key : 0) + key;
}

static inline int64_t table_offset(const Head* head, int64_t distance) {
    const int64_t width = head->job->table->shape.size[1], reach = width / 2;
    return head->number * width + reach + greater(lesser(distance, reach), -reach);
}

/* Where the buckets have a distance, which is the query's position less the key's. */
static inline int64_t bucket_place(const Attending* job, int64_t distance) {
    return job->reach + greater(lesser(distance, job->reach), -job->reach);
}

/* A block of queries starts at the first key that any of them sees. */
static inline int64_t opening_key(const Head* head, int64_t query) {
    return greater(query - head->job->behind, 0);
}

static inline bool is_opening(const Head* head, Patch patch) {
    return patch.key == opening_key(head, patch.query);
}

/* The count of the next keys, up to the last that any of them sees. */
static inline int keys_left(const Head* head, Patch patch) {
    const int64_t end = lesser(head->keys, patch.query + patch.queries + head->job->ahead);
    return greater(lesser(KEY_BLOCK, end - patch.key), 0);
}

static inline bool hides_keys(const Attending* job) {
    return job->mask || job->ahead < NO_WINDOW;
}
