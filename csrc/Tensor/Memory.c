#include "Support.h"

#include <stdlib.h>

/* calloc, aligned by hand: it gets fresh pages already zeroed, so memory that nothing touches, such
 * as the gradient of a rare word, costs nothing. The byte before the result holds the shift. */
void* allocate(int64_t count, int64_t size) {
    int64_t bytes;
    unsigned char* block = NULL;
    if (!__builtin_mul_overflow(count, size, &bytes) && bytes >= 0 && bytes < INT64_MAX / 2)
        block = calloc(bytes + ALIGNMENT, 1);
    if (!block) {
        report_error(STATUS_NO_MEMORY, "cannot allocate %.0f bytes", (double) count * size);
        return NULL;
    }
    const int shift = ALIGNMENT - (uintptr_t) block % ALIGNMENT;
    block[shift - 1] = shift;
    return block + shift;
}

void release(void* memory) {
    unsigned char* start = memory;
    if (start) free(start - start[-1]);
}
