#include "gradients.h"

static bool holds(Tensor_ptr tensor, int count, const double* expected) {
    bool same = tensor && shape_cells(&tensor->shape) == count;
    for (int i = 0; same && i < count; i++) same = near(cell(tensor, i), expected[i], 1e-12);
    free_tensor(tensor);
    return same;
}

#define HOLDS(tensor, ...) holds(tensor, COUNT(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__})
#define VALUES(...) __VA_ARGS__

/* The value at x, which is strided, and Java's derivative with that value as its backward too. */
#define CHECK_FUNCTION(name, arguments, value, derivative)                                         \
    do {                                                                                           \
        void* f = create_##name arguments;                                                         \
        Tensor_ptr y = calculate_##name(f, x);                                                     \
        CHECK(HOLDS(derivative_##name(f, y, y), VALUES derivative));                               \
        CHECK(HOLDS(y, VALUES value));                                                             \
        free_##name(f);                                                                            \
    } while (0)

TEST(the_ten_by_hand) {
    Tensor_ptr stored = create_tensor(&(Shape){.dtype = DTYPE_FLOAT64, .rank = 2, .size = {2, 2}},
                                      (double[]){1, 4, 1, 16});
    Tensor_ptr x = permute_tensor(stored, (int[]){1, 0}); /* 1 1, 4 16 */
    const double big = 136 * sqrt(272);
    CHECK_FUNCTION(addition_by_constant, (2), (3, 3, 6, 18), (3, 3, 6, 18));
    CHECK_FUNCTION(multiply_by_constant, (2), (2, 2, 8, 32), (4, 4, 16, 64));
    CHECK_FUNCTION(inverse, (), (1, 1, 0.25, 0.0625), (-1, -1, -1. / 64, -1. / 4096));
    CHECK_FUNCTION(square_root, (0), (1, 1, 2, 4), (0.5, 0.5, 0.5, 0.5));
    CHECK_FUNCTION(transpose, (), (1, 4, 1, 16), (1, 1, 4, 16));
    CHECK_FUNCTION(switch, (false), (0, 0, 0, 0), (0, 0, 0, 0));
    CHECK_FUNCTION(remove_bias, (), (1, 1, 4), (1, 1, 4, 0));
    CHECK_FUNCTION(mask, (), (1, -INFINITY, 4, 16), (1, -INFINITY, 4, 16));
    CHECK_FUNCTION(mean, (), (1, 1, 10, 10), (0.5, 0.5, 5, 5));
    CHECK_FUNCTION(variance, (), (1, 1, 136, 136), (sqrt(2), sqrt(2), big, big));
    Function *mean = (Function*) create_mean(), *silu = create_silu();
    CHECK(HOLDS(gradient_function(mean, x, x), 1, 1, 10, 10));
    CHECK(HOLDS(mean->calculate(mean, x), 1, 1, 10, 10));
    CHECK(!silu->derivative(silu, x, x) && said("use the gradient"));
    free_function(mean);
    free_function(silu);
    free_tensor(x);
    free_tensor(stored);
}

TEST(gradients_round_the_vector_width) {
    const int64_t widths[] = {1, 3, 4, 7, 8, 9, 16, 17, 33};
    for (int w = 0; w < COUNT(widths); w++) {
        const int64_t n = widths[w], ones[] = {1, 1}, pair[] = {2, 1};
        void* unary[] = {create_addition_by_constant(1),
                         create_multiply_by_constant(2),
                         create_square_root(2),
                         create_transpose(),
                         create_switch(true),
                         create_remove_bias(),
                         create_remove_bias_per_row(),
                         create_append_bias(),
                         create_mask(),
                         create_mean(),
                         create_variance(),
                         create_negation(),
                         create_sigmoid(),
                         create_tanh(),
                         create_relu(),
                         create_elu(1),
                         create_delu(1, 2, 0.5),
                         create_softplus(),
                         create_power(3),
                         create_silu(),
                         create_gelu(false),
                         create_gelu(true),
                         create_mish(),
                         create_tanh_shrink(),
                         create_softmax(),
                         create_masked_softmax(0.5, true),
                         create_log_softmax(),
                         create_rms_norm(0.1),
                         create_approx((double[]){1, -1, 3, 0}, 3, 0.8, 0.1),
                         create_permute(2, (int[]){1, 0}),
                         create_slice(1, &(Range){.start = -1, .stop = INT64_MIN, .step = -2}),
                         create_reshape(1, (int64_t[]){-1}),
                         create_split(0, 2, (int64_t[]){2, 3})};
        for (int i = 0; i < COUNT(unary); i++) CHECK_GRADIENT(unary[i], OF(5, n));
        CHECK_GRADIENT(create_arithmetic(COMBINE_MULTIPLY), OF(2, 1, n), OF(3, 1));
        CHECK_GRADIENT(create_concat(1), OF(2, n), OF(2, 3));
        CHECK_GRADIENT(create_matmul((Matmul_settings){.transpose_b = true, .bias = true}),
                       OF(2, 4, 3), OF(n, 3), OF(n));
        CHECK_GRADIENT(create_layer_norm(0.1), OF(70, n), OF(n), OF(1, n));
        CHECK_GRADIENT(create_attention((Attention_settings){
                           .heads = 2, .scale = NAN, .causal = n % 2, .masked = true}),
                       OF(50, 4), OF(3 * n, 4), OF(3 * n, 2), OF(1, 3 * n));
        for (Cell kind = CELL_TANH; kind <= CELL_LSTM; kind++) {
            const int64_t gates = n * (kind == CELL_LSTM ? 4 : kind == CELL_GRU ? 3 : 1);
            CHECK_GRADIENT(create_recurrent((Recurrent_settings){.cell = kind}), OF(3, 2),
                           OF(gates, 2), OF(gates, n), OF(gates), OF(gates));
        }
        for (Aggregator aggregator = AGGREGATE_SUM; aggregator <= AGGREGATE_LOGSUMEXP; aggregator++)
            for (Combinator combinator = COMBINE_ADD; combinator <= COMBINE_SQUARED_DIFFERENCE;
                 combinator += 2)
                CHECK_GRADIENT(create_reduce_join("i k, j k -> i j", combinator, aggregator, true),
                               OF(3, 4), OF(n, 5));
        CHECK_GRADIENT(create_conv_2d(n % 2 ? ones : (int64_t[]){1, 2}, pair), OF(2, 2, 4, n + 1),
                       OF(3, 2, 3, 2));
        CHECK_GRADIENT(create_subsampling_2d((int64_t[]){2, 2}, n % 2), OF(1, 2, 5, n + 1));
    }
}

static Tensor_ptr apply_to_two(Function* f, Shape a, const double* left, Shape b,
                               const double* right) {
    Shape shapes[3] = {a, b};
    Tensor_ptr result =
        infer_signature(f, &(Signature){.input_count = 2, .inputs = shapes, .outputs = shapes + 2})
            ? NULL
            : create_tensor(shapes + 2, NULL);
    CHECK(!result ||
          !calculate_into(f, 2, shapes, (void*[]){(void*) left, (void*) right, result->data}));
    free_function(f);
    return result;
}

TEST(joins_chords_and_images_by_hand) {
    const double cells[] = {1, 2, 3, 4, 5, 6}, kernel[] = {1, -2};
    const Shape matrix = OF(2, 3), vector = OF(2), image = OF(1, 1, 2, 3), filter = OF(1, 1, 1, 2);
    CHECK(HOLDS(apply_to_two(create_reduce_join("i j, i -> j", COMBINE_ADD, AGGREGATE_MAX, false),
                             matrix, cells, vector, kernel),
                2, 3, 4));
    CHECK(!apply_to_two(create_reduce_join("i j, j -> i", COMBINE_ADD, AGGREGATE_MAX, false),
                        matrix, cells, vector, kernel) &&
          said("'j' has unequal"));
    CHECK(HOLDS(apply_to_two(create_conv_2d((int64_t[]){1, 1}, (int64_t[]){0, 0}), image, cells,
                             filter, kernel),
                -3, -4, -6, -7));
    Tensor_ptr x = create_tensor(&image, cells);
    Function* largest = create_subsampling_2d((int64_t[]){2, 2}, false);
    Function* chords = create_approx((double[]){0, 10, 0}, 2, 2, 3.5);
    CHECK(HOLDS(calculate_function(largest, x), 5));
    CHECK(HOLDS(calculate_function(chords, x), 0, 2.5, 7.5, 7.5, 2.5, 0));
    CHECK(!create_approx((double[]){0, NAN}, 1, 1, 0) && said("not finite at the knot 1"));
    free_function(largest);
    free_function(chords);
    free_tensor(x);
}

TEST(a_reshape_to_the_largest_size_is_refused) {
    Tensor_ptr x = random_tensor((Shape) OF(2, 3));
    Function* reshape = create_reshape(1, (int64_t[]){INT64_MAX});
    CHECK(!calculate_function(reshape, x) && said("do not fill"));
    free_function(reshape);
    free_tensor(x);
}
