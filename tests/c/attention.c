/* Attention where its blocks of queries and of keys begin and end. */
#include "Functions/Neural/Lines.h"
#include "gradients.h"

static const int64_t EDGES[] = {1, 4, 15, 16, 17, 48, 49, 65, 113};

TEST(a_window_has_gradients_at_the_edges_of_blocks) {
    for (int i = 0; i < COUNT(EDGES); i++) {
        const int64_t queries = EDGES[i], keys = EDGES[(i + 7) % COUNT(EDGES)];
        const Attention_settings settings = {.heads = 2, .scale = NAN, .causal = i % 2};
        const Shape shapes[] = {OF(queries + 70, 6), OF(keys + 70, 3), OF(keys + 70, 2),
                                INTEGERS(3), INTEGERS(3)};
        const int64_t window = EDGES[2 * i % COUNT(EDGES)] - 1;
        check_function(sp_create_windowed_attention(settings, 1, false, SP_PRECISION_FULL, window),
                       COUNT(shapes), shapes, (int64_t[]){queries, 0, 70, keys, 0, 70});
    }
}

/* With equal scores, and each key's position as its value, a query gets the middle of its keys. */
static void check_middles(int64_t tokens, int64_t window, sp_Precision precision) {
    const Shape column = SHAPE(DTYPE_FLOAT32, tokens, 1);
    Tensor_ptr zeros = create_tensor(&column, NULL), v = create_tensor(&column, NULL);
    Tensor_ptr y = random_tensor(column);
    for (int64_t i = 0; i < tokens; i++) write_real(v->data, DTYPE_FLOAT32, i, i);
    Function* f = sp_create_windowed_attention((Attention_settings){.heads = 1, .scale = 1}, 1,
                                               false, precision, window);
    CHECK(!calculate_into(f, 3, (Shape[]){column, column, column, column},
                          (void*[]){zeros->data, zeros->data, v->data, y->data}));
    for (int64_t i = 0; i < tokens; i++)
        CHECK(
            near(cell(y, i), (greater(i - window, 0) + lesser(i + window, tokens - 1)) / 2., 1e-6));
    free_function(f);
    free_tensor(zeros);
    free_tensor(v);
    free_tensor(y);
}

/* Positions up to 256 are exact in bfloat16. */
TEST(a_window_reaches_as_far_as_it_says) {
    for (int i = 0; i < COUNT(EDGES); i++)
        for (int j = 0; j < COUNT(EDGES); j++) {
            check_middles(2 * EDGES[i] - 1, EDGES[j] - 1, SP_PRECISION_FULL);
            check_middles(2 * EDGES[i] - 1, EDGES[j] - 1, SP_PRECISION_BFLOAT16);
        }
    const Attention_settings one = {.heads = 1};
    CHECK(!sp_create_windowed_attention(one, 1, false, SP_PRECISION_FULL, -1) && said("window"));
}

/* Buckets that rise by one near the middle, by less beyond, and with `scattered` in no order. */
static void check_disentangled(int64_t queries, int64_t keys, int terms, bool scattered) {
    enum { REACH = 60, BUCKETS = 2 * REACH + 1, ROWS = 81 };
    int64_t integers[BUCKETS + 6] = {[BUCKETS] = queries, 0, 3, keys, 2, 0};
    for (int i = -REACH; i <= REACH; i++) {
        const int64_t row = ROWS / 2 + (i + lesser(greater(i, -20), 20)) / 2;
        integers[REACH + i] = scattered ? row * 7 % ROWS : row;
    }
    Shape shapes[8] = {OF(queries + 3, 10), OF(keys + 2, 10), OF(keys + 2, 4), OF(ROWS, 10)};
    int count = 4;
    if (terms == 3) shapes[count++] = shapes[3];
    shapes[count++] = (Shape) INTEGERS(BUCKETS);
    shapes[count++] = (Shape) INTEGERS(3);
    shapes[count++] = (Shape) INTEGERS(3);
    check_function(
        sp_create_disentangled_attention(2, NAN, 0, terms & 1, terms & 2, SP_PRECISION_FULL), count,
        shapes, integers);
}

TEST(position_terms_have_gradients_at_the_edges_of_blocks) {
    for (int i = 0; i < COUNT(EDGES); i++) {
        check_disentangled(EDGES[i], EDGES[i], 3, i % 2);
        check_disentangled(EDGES[i], EDGES[COUNT(EDGES) - 1 - i], 1 + i % 3, i % 4 == 0);
    }
    check_disentangled(64, 64, 3, false);
    CHECK(!sp_create_disentangled_attention(2, NAN, 0, false, false, SP_PRECISION_FULL) &&
          said("or both"));
}

/* Two sequences, so that what one leaves in the scratch could harm the next. */
static void check_rounded_attention(int64_t queries, int64_t keys, int64_t depth, bool causal) {
    const Shape y = SHAPE(DTYPE_FLOAT32, queries + 70, 2 * (depth + 1));
    const Shape shapes[] = {SHAPE(DTYPE_FLOAT32, queries + 70, 2 * depth),
                            SHAPE(DTYPE_FLOAT32, keys + 150, 2 * depth),
                            SHAPE(DTYPE_FLOAT32, keys + 150, 2 * (depth + 1)),
                            INTEGERS(2),
                            INTEGERS(2),
                            y};
    Tensor_ptr tensors[] = {random_tensor(shapes[0]), random_tensor(shapes[1]),
                            random_tensor(shapes[2]), random_tensor(y), random_tensor(y)};
    const Attention_settings settings = {.heads = 2, .scale = NAN, .causal = causal};
    for (int i = 0; i < 2; i++) {
        const sp_Precision precision = i ? SP_PRECISION_BFLOAT16 : SP_PRECISION_FULL;
        Function* f = sp_create_windowed_attention(settings, 2, false, precision, 1000);
        CHECK(!calculate_into(f, 5, shapes,
                              (void*[]){tensors[0]->data, tensors[1]->data, tensors[2]->data,
                                        (int64_t[]){70, queries}, (int64_t[]){150, keys},
                                        tensors[3 + i]->data}));
        free_function(f);
    }
    bool close = true;
    for (int i = 0; i < shape_cells(&y); i++)
        close &= fabs(cell(tensors[3], i) - cell(tensors[4], i)) < 0x1p-7;
    CHECK(close);
    for (int i = 0; i < COUNT(tensors); i++) free_tensor(tensors[i]);
}

TEST(rounded_attention_stays_near_the_exact_one_at_the_edges_of_squares) {
    static const int64_t keys[] = {1, 31, 32, 33, 63, 127, 128, 129, 161};
    for (int i = 0; can_round() && i < COUNT(EDGES); i++)
        check_rounded_attention(EDGES[i], keys[(2 * i + 1) % COUNT(keys)], keys[i % 5], i % 2);
}

TEST(rounded_position_terms_stay_near_the_exact_ones) {
    enum { TOKENS = 70, ROWS = 41 };
    const Shape x = SHAPE(DTYPE_FLOAT32, TOKENS, 18), table = SHAPE(DTYPE_FLOAT32, ROWS, 18);
    const Shape shapes[] = {x, x, x, table, table, INTEGERS(ROWS), x};
    Tensor_ptr tensors[COUNT(shapes) + 1];
    void* buffers[COUNT(shapes)];
    for (int i = 0; i < COUNT(shapes); i++) {
        tensors[i] = i == 5 ? create_tensor(&shapes[i], NULL) : random_tensor(shapes[i]);
        buffers[i] = tensors[i]->data;
    }
    for (int i = 0; i < ROWS; i++) ((int64_t*) buffers[5])[i] = i;
    tensors[7] = random_tensor(x);
    for (int i = 0; i < 2; i++) {
        const sp_Precision precision = i ? SP_PRECISION_BFLOAT16 : SP_PRECISION_FULL;
        Function* f = sp_create_disentangled_attention(2, NAN, 0, true, true, precision);
        buffers[6] = tensors[6 + i]->data;
        CHECK(!calculate_into(f, 6, shapes, buffers));
        free_function(f);
    }
    double error = 0;
    for (int i = 0; i < shape_cells(&x); i++)
        error += fabs(cell(tensors[6], i) - cell(tensors[7], i)) / shape_cells(&x);
    CHECK(error < 0x1p-10 && (error > 0) == can_round());
    for (int i = 0; i < COUNT(tensors); i++) free_tensor(tensors[i]);
}
