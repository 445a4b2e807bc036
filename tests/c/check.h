/* A small harness: TEST defines and registers a test, and CHECK reports a line that fails. */
#pragma once

#include "Tensor/Layout.h"
#include "sequenceprocessing.h"

#include <math.h>
#include <stdatomic.h>

void register_test(const char* name, void (*test)(void));
bool report_check(bool passed, const char* text, const char* file, int line);

#define CHECK(...) report_check((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define COUNT(array) ((int) (sizeof(array) / sizeof *(array)))

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) {                               \
        register_test(#name, name);                                                                \
    }                                                                                              \
    static void name(void)

/* The allocator's counts. The allocation whose number is `failing_allocation` fails. */
extern atomic_long allocations, live_allocations, failing_allocation;

/* Seeded, and uniform between -1 and 1. */
double draw(void);

/* Random cells, which end exactly where their allocation does. */
Tensor_ptr random_tensor(Shape shape);

static inline double cell(const Tensor* tensor, int64_t index) {
    return read_cell(tensor->data, tensor->shape.dtype, index);
}

static inline bool near(double found, double expected, double tolerance) {
    return found == expected || fabs(found - expected) <= tolerance * fmax(1, fabs(expected));
}

static inline double rounding(Dtype dtype) {
    return dtype == DTYPE_FLOAT32 ? 2e-5 : 1e-12;
}

static inline bool said(const char* words) {
    return strstr(last_error(), words);
}
