/* The vocabulary of kernel texts. Each short name below stands for the variant that Stamp.inc is
 * compiling; Vector.inc and VectorMath.inc define them. */
#pragma once

#include "Tensor/Layout.h"
#include "Cpu.h"

#include <float.h>
#include <math.h>

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
/* Between these, functions may use more instructions than the build's own. */
#ifdef __clang__
#define BEGIN_FEATURES(features)                                                                   \
    PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define END_FEATURES PRAGMA(clang attribute pop)
#else
#define BEGIN_FEATURES(features) PRAGMA(GCC push_options) PRAGMA(GCC target(features))
#define END_FEATURES PRAGMA(GCC pop_options)
#endif

#if defined(PORTABLE_VECTORS) || !defined(__x86_64__)
#define X86_BYTES 0
#define BEGIN_TARGET(features)
#define END_TARGET
#else
#include <immintrin.h>
#define X86_BYTES VECTOR_BYTES
#define BEGIN_TARGET BEGIN_FEATURES
#define END_TARGET END_FEATURES
#endif

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define VARIANT_(name, isa, bits) name##_##isa##_##bits
#define VARIANT(name, isa, bits) VARIANT_(name, isa, bits)
#define KERNEL(name) VARIANT(name, ISA, BITS)

/* The initialiser of a table [ISA_COUNT][2] of a kernel's variants, and the choice from one. */
#define PRECISIONS(name, isa) {VARIANT(name, isa, 32), VARIANT(name, isa, 64)}
#ifdef __x86_64__
#define VARIANTS(name)                                                                             \
    {PRECISIONS(name, baseline), PRECISIONS(name, avx2), PRECISIONS(name, avx512)}
#else
#define VARIANTS(name) {PRECISIONS(name, baseline)}
#endif
#define PICK(table, dtype) (table)[active_isa][DTYPES[dtype].kernels]

/* Defines `name` as that table. */
#define KERNEL_TABLE(name)                                                                         \
    static __typeof__(VARIANT(name, baseline, 32))* const name[ISA_COUNT][2] = VARIANTS(name)

#define INLINE static inline __attribute__((always_inline, unused))
#define UNROLLED PRAGMA(GCC unroll 16)
#define LANES (VECTOR_BYTES * 8 / BITS)
#define REAL_DTYPE PASTE(DTYPE_FLOAT, BITS)
#define BY_PRECISION(single, twice) ((real) (BITS == 32 ? (single) : (twice)))

/* Runs the body over `count` cells, a vector at a time. It sees the offset `i`, and `n`, the lanes
 * in use: a constant in all but the last, partial vector. */
#define EACH_VECTOR(count, ...)                                                                    \
    do {                                                                                           \
        const int64_t end = (count);                                                               \
        int64_t i = 0;                                                                             \
        for (const int n = LANES; i + n <= end; i += n) __VA_ARGS__;                               \
        const int n = (end - i) & (LANES - 1);                                                     \
        if (n) __VA_ARGS__;                                                                        \
    } while (0)

/* Asks for the cache line `ahead` cells on, which need not exist. */
#define prefetch(cells, ahead)                                                                     \
    __builtin_prefetch((const void*) ((uintptr_t) (cells) + (ahead) * sizeof(real)))

#define real KERNEL(scalar)
#define vec KERNEL(vector)
#define ivec KERNEL(signed_vector)
#define uvec KERNEL(unsigned_vector)
#define splat KERNEL(vector_splat)
#define lane_numbers KERNEL(vector_lane_numbers)
#define load KERNEL(vector_load)
#define load_or KERNEL(vector_load_or)
#define store KERNEL(vector_store)
#define emit KERNEL(vector_emit)
#define choose KERNEL(vector_choose)
#define only KERNEL(vector_only)
#define first_lanes KERNEL(vector_first_lanes)
#define swap_lanes KERNEL(vector_swap_lanes)
#define transpose_vectors KERNEL(vector_transpose)
#define sum_lanes KERNEL(vector_sum_lanes)
#define max_lanes KERNEL(vector_max_lanes)
#define vfma KERNEL(vector_fma)
#define vmax KERNEL(vector_max)
#define vmin KERNEL(vector_min)
#define vabs KERNEL(vector_abs)
#define vsqrt KERNEL(vector_sqrt)
#define vexp KERNEL(vector_exp)
#define vexp_below_zero KERNEL(vector_exp_below_zero)
#define vexpm1 KERNEL(vector_expm1)
#define vlog KERNEL(vector_log)
#define vtanh KERNEL(vector_tanh)
#define vsigmoid KERNEL(vector_sigmoid)
#define vsoftplus KERNEL(vector_softplus)
#define vnormal_cdf KERNEL(vector_normal_cdf)
#define vpow KERNEL(vector_pow)

#define KERNEL_TEXT "Vector.inc"
#include "Stamp.inc"
#define KERNEL_TEXT "VectorMath.inc"
#include "Stamp.inc"

/* The sum, as a double, of a vector expression of `i` and `n` over `count` cells. Four running sums
 * hide the latency of addition, and are emptied every few terms so that rounding cannot build up.
 */
#define SUM_VECTORS(count, term)                                                                   \
    __extension__({                                                                                \
        const int64_t end = (count);                                                               \
        double total = 0;                                                                          \
        for (int64_t i = 0; i < end;) {                                                            \
            const int64_t stop = lesser(end, i + 64 * LANES);                                      \
            vec sum0 = {0}, sum1 = {0}, sum2 = {0}, sum3 = {0};                                    \
            for (const int n = LANES; i + 4 * n <= stop; i += n) {                                 \
                sum0 += (term);                                                                    \
                i += n;                                                                            \
                sum1 += (term);                                                                    \
                i += n;                                                                            \
                sum2 += (term);                                                                    \
                i += n;                                                                            \
                sum3 += (term);                                                                    \
            }                                                                                      \
            for (const int n = LANES; i + n <= stop; i += n) sum0 += (term);                       \
            const int n = (stop - i) & (LANES - 1);                                                \
            if (n) sum1 += first_lanes((term), n);                                                 \
            i += n;                                                                                \
            total += sum_lanes((sum0 + sum1) + (sum2 + sum3));                                     \
        }                                                                                          \
        total;                                                                                     \
    })
