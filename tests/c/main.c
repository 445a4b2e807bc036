/* Runs every test on each instruction set that the CPU has, and checks that none leaks. */
#define _POSIX_C_SOURCE 200809L
#include "Kernels/Cpu.h"
#include "Kernels/Strips.h"
#include "check.h"

#include <stdio.h>
#include <stdlib.h>

atomic_long allocations, live_allocations, failing_allocation;

#ifdef _WIN32
#define posix_memalign(memory, alignment, bytes) !(*(memory) = _aligned_malloc(bytes, alignment))
#define free _aligned_free
#endif

/* Exact sizes, so that a sanitizer sees the first byte past the end. */
void* allocate(int64_t count, int64_t size) {
    const int64_t bytes = multiply_sizes(count, size);
    void* memory = NULL;
    if (++allocations == failing_allocation || bytes < 0 || bytes > 1 << 30 ||
        posix_memalign(&memory, ALIGNMENT, greater(bytes, 1))) {
        report_error(STATUS_NO_MEMORY, "cannot allocate");
        return NULL;
    }
    live_allocations++;
    return memset(memory, 0, bytes);
}

void release(void* memory) {
    if (memory) live_allocations--;
    free(memory);
}

static struct {
    const char* name;
    void (*run)(void);
} tests[64];
static int test_count;
static atomic_int failures;
static const char* current;
static uint64_t draws;

void register_test(const char* name, void (*test)(void)) {
    tests[test_count].name = name;
    tests[test_count++].run = test;
}

bool report_check(bool passed, const char* text, const char* file, int line) {
    if (!passed && ++failures <= 20)
        printf("%s:%d: %s, on %s: %s (last error: %s)\n", file, line, current, instruction_set(),
               text, last_error());
    return passed;
}

double draw(void) {
    return (scramble(++draws) >> 11) * 0x1p-52 - 1;
}

Tensor_ptr random_tensor(Shape shape) {
    Tensor_ptr tensor = create_tensor(&shape, NULL);
    for (int64_t i = 0; tensor && i < shape_cells(&shape); i++)
        write_real(tensor->data, shape.dtype, i, draw());
    return tensor;
}

int main(void) {
    for (active_isa = 0; active_isa <= best_isa(); active_isa++) {
        for (int i = 0; i < test_count; i++) {
            current = tests[i].name;
            draws = 0;
            set_num_threads(2);
            tests[i].run();
            CHECK(atomic_exchange(&live_allocations, 0) == 0);
        }
        printf("%d tests on %s\n", test_count, instruction_set());
    }
    printf("%d checks failed\n", (int) failures);
    return failures > 0;
}
