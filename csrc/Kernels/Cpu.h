/* The choice of instruction set, and the count of usable CPUs. */
#pragma once

#include "Machine.h"

enum { ISA_BASELINE, ISA_AVX2, ISA_AVX512 };

#ifdef __x86_64__
enum { ISA_COUNT = 3 };
#else
enum { ISA_COUNT = 1 };
#endif

/* The row of every kernel table, chosen once as the library loads. Only tests assign to it. */
extern int active_isa;

/* Instructions beyond those of a row, which only the reduced precisions use. */
enum {
    CPU_AVX_VNNI = 1 << 0,
    CPU_AVX512_BYTES = 1 << 1,
    CPU_AVX512_VNNI = 1 << 2,
    CPU_AVX512_BF16 = 1 << 3,
    CPU_NEON_DOT = 1 << 4,
    CPU_F16C = 1 << 5,
    CPU_AMX = 1 << 6 /* for both int8 and bfloat16 */
};

/* Those that this CPU has. Only tests assign to it. */
extern unsigned cpu_features;

/* The bytes in a vector of the active row. */
int vector_bytes(void);

/* The highest row that this CPU can run. */
int best_isa(void);

int default_thread_count(void);
