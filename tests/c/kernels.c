#include "Kernels/Cpu.h"
#include "Gemm/Gemm.h"
#include "Kernels/Pool.h"
#include "Kernels/Strips.h"
#include "check.h"

#include <float.h>
#include <pthread.h>
#include <stdlib.h>

static double naive_cell(const Gemm* job, int64_t i, int64_t j) {
    double total = job->product == PRODUCT_MAX_PLUS   ? -INFINITY
                   : job->product == PRODUCT_MIN_PLUS ? INFINITY
                                                      : 0;
    for (int64_t p = 0; p < job->k; p++) {
        const double a = read_cell(job->a.data, job->dtype, i * job->a.row + p * job->a.column);
        const double b = read_cell(job->b.data, job->dtype, p * job->b.row + j * job->b.column);
        switch (job->product) {
        case PRODUCT_PLAIN: total += a * b; break;
        case PRODUCT_SQUARED_DISTANCE: total += (a - b) * (a - b); break;
        case PRODUCT_ABSOLUTE_DISTANCE: total += fabs(a - b); break;
        case PRODUCT_MAX_PLUS: total = fmax(total, a + b); break;
        case PRODUCT_MIN_PLUS: total = fmin(total, a + b); break;
        case PRODUCT_LOG_PLUS: total += exp(a + b);
        }
    }
    return job->product == PRODUCT_LOG_PLUS ? log(total) : total;
}

/* The bits of `form` choose: a transposed, b transposed, b packed, and a bias with accumulation. */
static void check_product(Dtype dtype, int64_t m, int64_t n, int64_t k, int form, Product product) {
    Tensor_ptr a = random_tensor((Shape){.dtype = dtype, .rank = 2, .size = {m, k}});
    Tensor_ptr b = random_tensor((Shape){.dtype = dtype, .rank = 2, .size = {k, n}});
    Tensor_ptr c = random_tensor((Shape){.dtype = dtype, .rank = 2, .size = {m, n}}),
               before = duplicate_tensor(c);
    Tensor_ptr bias = random_tensor((Shape){.dtype = dtype, .rank = 1, .size = {n}});
    Tensor_ptr packed =
        random_tensor((Shape){.dtype = dtype, .rank = 1, .size = {packed_cells(dtype, k, n)}});
    const bool adds = form & 8 && !product;
    const Gemm job = {.dtype = dtype,
                      .m = m,
                      .n = n,
                      .k = k,
                      .a = form & 1 ? transposed(row_major(a->data, m)) : row_major(a->data, k),
                      .b = form & 2 ? transposed(row_major(b->data, k)) : row_major(b->data, n),
                      .c = c->data,
                      .c_step = n,
                      .accumulate = adds,
                      .packed = form & 4 ? packed->data : NULL,
                      .bias = adds ? bias->data : NULL,
                      .product = product};
    pack_matrix(dtype, job.b, k, n, packed->data);
    gemm(&job);
    bool right = true;
    for (int64_t i = 0; i < m * n; i++)
        right &=
            near(cell(c, i),
                 naive_cell(&job, i / n, i % n) + (adds ? cell(before, i) + cell(bias, i % n) : 0),
                 rounding(dtype));
    CHECK(right);
    free_tensor(a);
    free_tensor(b);
    free_tensor(c);
    free_tensor(before);
    free_tensor(bias);
    free_tensor(packed);
}

TEST(products_below_at_and_above_the_tile) {
    for (Dtype dtype = DTYPE_FLOAT32; dtype <= DTYPE_FLOAT64; dtype++) {
        const int64_t panel = panel_width(dtype);
        const int64_t widths[] = {1, panel / 2, panel - 1, panel, panel + 1, 4 * panel + 3};
        for (int m = 1; m <= 14; m++)
            for (int w = 0; w < COUNT(widths); w++) {
                for (int form = 0; form < 16; form++)
                    check_product(dtype, m, widths[w], (m + form) % 7, form, PRODUCT_PLAIN);
                check_product(dtype, m, widths[w], 1 + m % 5, m, 1 + (m + w) % PRODUCT_LOG_PLUS);
            }
        for (Product product = PRODUCT_PLAIN; product <= PRODUCT_LOG_PLUS; product++)
            check_product(dtype, 7, panel + 2, 515, 3 * product, product);
        check_product(dtype, 197, 261, 17, 9, PRODUCT_PLAIN);
    }
}

/* The distance from a wider reference, in units in the last place. */
static double ulps(double found, long double exact, Dtype dtype) {
    return fabsl(found - exact) /
           ldexp(dtype == DTYPE_FLOAT32 ? FLT_EPSILON : DBL_EPSILON, ilogbl(exact));
}

TEST(exp_log_and_tanh_keep_their_stated_error) {
    Function *logarithm = create_logarithm(), *tangent = create_tanh();
    for (Dtype dtype = DTYPE_FLOAT32;
         dtype <= (LDBL_MANT_DIG > DBL_MANT_DIG ? DTYPE_FLOAT64 : DTYPE_FLOAT32); dtype++) {
        const Shape shape = {.dtype = dtype, .rank = 1, .size = {5001}};
        Tensor_ptr x = random_tensor(shape);
        Tensor_ptr e = random_tensor(shape);
        Tensor_ptr zeros = create_tensor(&shape, NULL);
        for (int i = 0; i < 5001; i++)
            write_real(x->data, dtype, i, pow(cell(x, i), 5) * (dtype == DTYPE_FLOAT32 ? 87 : 708));
        exp_strip(dtype, x->data, zeros->data, e->data, 5001);
        Tensor_ptr logs = calculate_function(logarithm, e);
        Tensor_ptr tangents = calculate_function(tangent, x);
        for (int i = 0; i < 5001; i++) {
            CHECK(ulps(cell(e, i), expl(cell(x, i)), dtype) < 2);
            CHECK(cell(e, i) == 1 ? cell(logs, i) == 0
                                  : ulps(cell(logs, i), logl(cell(e, i)), dtype) < 3);
            CHECK(ulps(cell(tangents, i), tanhl(cell(x, i)), dtype) < 4);
        }
        free_tensor(x);
        free_tensor(e);
        free_tensor(zeros);
        free_tensor(logs);
        free_tensor(tangents);
    }
    free_function(logarithm);
    free_function(tangent);
}

enum { CHUNKS = 37 };

static void count_visit(const void* counts, int64_t chunk) {
    ((int*) counts)[chunk]++;
}

static void visit_row(const void* counts, int64_t chunk) {
    parallel_for(CHUNKS, 1e9, count_visit, (int*) counts + chunk * CHUNKS);
}

static void* use_the_pool(void* unused) {
    for (int round = 0; round < 100; round++) {
        int counts[CHUNKS * CHUNKS] = {0}, right = 0;
        set_num_threads(1 + round % 5);
        parallel_for(CHUNKS, 1e9, visit_row, counts);
        for (int i = 0; i < COUNT(counts); i++) right += counts[i] == 1;
        CHECK(right == COUNT(counts));
    }
    return unused;
}

TEST(each_chunk_runs_once_with_nested_and_rival_callers) {
    pthread_t rivals[3];
    for (int i = 0; i < COUNT(rivals); i++) pthread_create(&rivals[i], NULL, use_the_pool, NULL);
    for (int i = 0; i < COUNT(rivals); i++) pthread_join(rivals[i], NULL);
    CHECK(set_num_threads(0) == STATUS_BAD_VALUE);
}
