/* A lazy pool of threads. Callers cut work into chunks by its size alone, never by the thread
 * count, so the count cannot change a result. */
#pragma once

#include "Machine.h"

typedef void (*Task)(const void* context, int64_t chunk);
typedef void (*Range_task)(const void* context, int64_t first, int64_t count);

/* Runs chunks 0 to `chunks` - 1 and waits for them. `cycles` is a rough cost of them all. Small
 * work, nested calls and calls that find the pool busy run on the caller's thread. */
void parallel_for(int64_t chunks, double cycles, Task task, const void* context);

/* Whether parallel_for would now share so much work. A result must not depend on it. */
bool worth_sharing(double cycles);

/* parallel_for over `items` of `cycles_each`, handed out in ranges. */
void parallel_ranges(int64_t items, double cycles_each, Range_task task, const void* context);
