/* Private helpers that every layer uses. */
#pragma once

#include "Error.h"

#include <inttypes.h>
#include <string.h>

/* Passes a failure on to the caller. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const Status failure = (call);                                                             \
        if (failure) return failure;                                                               \
    } while (0)

#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition)) return report_error(STATUS_BAD_VALUE, __VA_ARGS__);                      \
    } while (0)

/* Reports a bad value from a call that returns a pointer. */
#define REFUSE(...) (report_error(STATUS_BAD_VALUE, __VA_ARGS__), NULL)

#define UNUSED __attribute__((unused))

enum { ALIGNMENT = 64 };

/* The only source of heap memory: zeroed, aligned to ALIGNMENT, or NULL with an error. The C tests
 * link their own pair, to count allocations and to fail each in turn. */
void* allocate(int64_t count, int64_t size);
void release(void* memory);

static inline int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t greater(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t a, int64_t b) {
    return a / b + (a % b > 0);
}

/* Makes room for `count` items in an array that holds `*capacity`, at least doubling it. `array` is
 * the address of the pointer. On failure the array is unchanged. */
static inline Status reserve(void* array, int64_t* capacity, int64_t count, int64_t size) {
    if (count <= *capacity) return STATUS_OK;
    const int64_t wanted = greater(count, 2 * *capacity);
    void *items, *larger = allocate(wanted, size);
    if (!larger) return STATUS_NO_MEMORY;
    memcpy(&items, array, sizeof items);
    if (items) memcpy(larger, items, *capacity * size);
    release(items);
    memcpy(array, &larger, sizeof larger);
    *capacity = wanted;
    return STATUS_OK;
}

/* A growing array; all zeros is empty. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type* items;                                                                               \
        int64_t count, capacity;                                                                   \
    }

/* Appends an item and gives a Status. */
#define APPEND(list, ...)                                                                          \
    (reserve(&(list).items, &(list).capacity, (list).count + 1, sizeof *(list).items)              \
         ? STATUS_NO_MEMORY                                                                        \
         : ((list).items[(list).count] = (__VA_ARGS__), (list).count++, STATUS_OK))
