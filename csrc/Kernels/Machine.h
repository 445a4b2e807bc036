/* What the kernels use of the machine. Results are bitwise equal at any thread count, and equal to
 * rounding across instruction sets. */
#pragma once

#include "../Tensor/Error.h"

BEGIN_PUBLIC

enum { MAX_THREADS = 256 };

/* "baseline", "avx2" or "avx512": the best that the CPU has, or what SEQUENCEPROCESSING_ISA names.
 * NULL if that names one that the CPU lacks; the kernels then use the best. */
const char* instruction_set(void);

/* How a packed weight is stored. Values between operations keep their Dtype, which for all but the
 * first is float32. */
typedef enum {
    SP_PRECISION_FULL,
    SP_PRECISION_BFLOAT16,
    SP_PRECISION_INT8,
    SP_PRECISION_FLOAT16
} sp_Precision;

/* The instruction that multiplies by such weights on this CPU, as in "avx512 vnni"; or NULL. */
const char* sp_precision_kernel(sp_Precision precision);

/* The default is SEQUENCEPROCESSING_NUM_THREADS, or else the CPU affinity, and on Linux at most
 * the cgroup quota, rounded down. */
int get_num_threads(void);
Status set_num_threads(int count);

END_PUBLIC
