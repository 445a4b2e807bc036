/* NumPy's functions, the losses and the functions of sequences, round the vector width. */
#include "gradients.h"

static const int64_t WIDTHS[] = {2, 3, 4, 7, 8, 9, 16, 17, 33};

typedef struct {
    Function* function;
    Shape inputs[7];      /* up to the first of rank 0 */
    int64_t integers[12]; /* the cells of those that are int64 */
} Case;

static void check_cases(const Case* cases, int count) {
    for (const Case* c = cases; c < cases + count; c++) {
        int inputs = 0;
        while (c->inputs[inputs].rank) inputs++;
        check_function(c->function, inputs, c->inputs, c->integers);
    }
}

#define CASE(f, cells, ...)                                                                        \
    {                                                                                              \
        .function = f, .inputs = {__VA_ARGS__}, .integers = {CELLS cells}                          \
    }
#define CELLS(...) __VA_ARGS__

TEST(more_gradients_round_the_vector_width) {
    const Attention_settings causal = {.heads = 4, .scale = NAN, .causal = true};
    for (int w = 0; w < COUNT(WIDTHS); w++) {
        const int64_t n = WIDTHS[w];
        const Case cases[] = {
            CASE(sp_create_exp(), (0), OF(n)),
            CASE(sp_create_log1p(), (0), OF(n)),
            CASE(sp_create_abs(), (0), OF(n)),
            CASE(sp_create_sin(), (0), OF(n)),
            CASE(sp_create_cos(), (0), OF(n)),
            CASE(sp_create_clip(-0.5, NAN, 1), (0), OF(n)),
            CASE(sp_create_normalize(1e-9), (0), OF(3, n)),
            CASE(sp_create_cumsum(w % 2), (0), OF(3, n)),
            CASE(sp_create_argmax(w % 2, w % 3), (0), OF(3, n)),
            CASE(sp_create_softmax_along(0, w % 2), (0), OF(3, n)),
            CASE(sp_create_compare(w % 4), (0), OF(3, n), OF(3, 1)),
            CASE(sp_create_cast(DTYPE_INT64), (0), OF(n)),
            CASE(create_where(), (1, 0, 1), INTEGERS(3, 1), OF(3, n), OF(n)),
            CASE(sp_create_take_along_axis(1), (0, -1, n - 1), OF(3, n), INTEGERS(3, 1)),
            CASE(sp_create_binary_cross_entropy(), (0), OF(n), OF(n)),
            CASE(sp_create_cross_entropy(-100, 0.1, w % 3), (0, -100, n - 1), OF(3, n),
                 INTEGERS(3)),
            CASE(sp_create_ctc_loss(0, w % 3, false), (1, 1, n - 1, 1, n + 9, 0, 2, 3, 0, 1),
                 OF(n + 11, n), INTEGERS(4), INTEGERS(3), INTEGERS(3)),
            CASE(sp_create_windows(3, 2, w % 5), (1, 0, 4), OF(5, n), INTEGERS(3)),
            CASE(sp_create_half_rotary(2 * n, 100), (0, 255, 257), OF(3, 4 * n), INTEGERS(3)),
            CASE(sp_create_attention(causal, 2, true, SP_PRECISION_FULL), (n, 0, 3, n, 0, 3),
                 OF(n + 3, 8), OF(n + 3, 4), OF(n + 3, 6), OF(4, 5), INTEGERS(3), INTEGERS(3)),
            CASE(sp_create_crf_loss(-100), (4, 0, 1, -100, 1, -100, n - 1, 0), OF(5, n),
                 INTEGERS(3), OF(n, n), OF(n), OF(n), INTEGERS(5)),
            CASE(sp_create_crf_marginals(), (4, 0, 1), OF(5, n), INTEGERS(3), OF(n, n), OF(n),
                 OF(n)),
            CASE(sp_create_crf_decode(n, NULL), (4, 0, 1), OF(5, n), INTEGERS(3), OF(n, n), OF(n),
                 OF(n)),
        };
        check_cases(cases, COUNT(cases));
    }
}

/* where(a >= c, sin(b), s), where s is a scalar, over less and more than one piece. */
TEST(a_chain_chooses) {
    Function* at_least = sp_create_compare(SP_COMPARE_GREATER_EQUAL);
    Function* sine = sp_create_sin();
    Function* where = create_where();
    const Link links[] = {{.function = at_least, .operands = {1, 3}},
                          {.function = sine, .operands = {2}},
                          {.function = where, .operands = {4, 5}},
                          {.function = where, .operands = {0}}};
    for (int64_t n = 1; n < 1000; n = 3 * n + 2)
        CHECK_GRADIENT(create_chain(4, links, 4), {.dtype = DTYPE_FLOAT64}, OF(n), OF(n), OF(n));
    CHECK(!create_chain(4, links, 3) && said("link 2"));
    free_function(at_least);
    free_function(sine);
    free_function(where);
}

static int64_t by_formula(sp_Integer_operator kind, int64_t a, int64_t b) {
    const int64_t quotient = b ? floor((double) a / b) : 0;
    const int64_t results[] = {[SP_INTEGER_ADD] = a + b,
                               [SP_INTEGER_SUBTRACT] = a - b,
                               [SP_INTEGER_MULTIPLY] = a * b,
                               [SP_INTEGER_FLOOR_DIVIDE] = quotient,
                               [SP_INTEGER_REMAINDER] = b ? a - b * quotient : 0,
                               [SP_INTEGER_MAX] = greater(a, b),
                               [SP_INTEGER_MIN] = lesser(a, b),
                               [SP_INTEGER_AND] = a & b,
                               [SP_INTEGER_OR] = a | b,
                               [SP_INTEGER_XOR] = a ^ b};
    return results[kind];
}

TEST(integers_follow_their_formulas) {
    enum { N = 35 };
    const Shape shapes[] = {INTEGERS(N), INTEGERS(N), INTEGERS(N)};
    int64_t a[N], b[N], result[N];
    for (int i = 0; i < N; i++) {
        a[i] = 1e12 * draw();
        b[i] = i % 7 - 3;
    }
    for (sp_Integer_operator kind = SP_INTEGER_ADD; kind <= SP_INTEGER_XOR; kind++) {
        Function* f = sp_create_integer_arithmetic(kind);
        CHECK(!calculate_into(f, 2, shapes, (void*[]){a, b, result}));
        for (int i = 0; i < N; i++) CHECK(result[i] == by_formula(kind, a[i], b[i]));
        free_function(f);
    }
    check_function(sp_create_integer_where(), 3, (Shape[]){INTEGERS(9), INTEGERS(9), INTEGERS(1)},
                   b);
    check_function(sp_create_integer_reduce(0, SP_INTEGER_MAX), 1, &(Shape) INTEGERS(5, 7), a);
}

TEST(a_warm_ctc_gradient_allocates_nothing) {
    Function* ctc = sp_create_ctc_loss(0, SP_REDUCTION_SUM, false);
    Shape shapes[] = {OF(30, 3),
                      INTEGERS(2),
                      INTEGERS(1),
                      INTEGERS(1),
                      {.dtype = DTYPE_FLOAT64},
                      {.dtype = DTYPE_FLOAT64},
                      OF(30, 3)};
    double x[90] = {0}, dx[90], loss, one = 1;
    void* buffers[] = {x, (int64_t[]){1, 2}, &(int64_t){30}, &(int64_t){2}, &loss, &one, dx};
    Computational_graph_ptr g = create_computational_graph(NULL);
    Computational_node_ptr inputs[4];
    for (int i = 0; i < 4; i++) inputs[i] = add_input(g, "input", &shapes[i]);
    const Computational_node_ptr output = add_edge(g, ctc, inputs, 4);
    Program_ptr program = compile_program(
        g,
        &(Program_options){.outputs = &output, .output_count = 1, .wrt = inputs, .wrt_count = 1});
    CHECK(!execute_program(program, shapes, buffers, NULL));
    const long before = allocations;
    CHECK(!execute_program(program, shapes, buffers, NULL) && allocations == before);
    CHECK(near(dx[87] + dx[88] + dx[89], -1, 1e-12));
    free_program(program);
    free_computational_graph(g);
    free_function(ctc);
}
