/* The choice of instruction set, and the count of usable CPUs. */
#pragma once

#include "Machine.h"

#ifdef __x86_64__
enum { ISA_COUNT = 3 };
#else
enum { ISA_COUNT = 1 };
#endif

/* The row of every kernel table, chosen once as the library loads. Only tests assign to it. */
extern int active_isa;

/* The highest row that this CPU can run. */
int best_isa(void);

/* Whole CPUs allowed by the cgroups that the file `membership` lists under the directory `root`:
 * at least 1, and MAX_THREADS where there is no quota. */
int quota_cpus(const char* membership, const char* root);

int default_thread_count(void);
