/* Prints the float32 operations a second of one core that does nothing but multiply and add. */
#include <stdio.h>
#include <time.h>

typedef float vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));

enum { CHAINS = 12, TURNS = 20000000 };

int main(int count, char** arguments) {
    double best = 0, total = 0;
    for (int round = 0; round < 9; round++) {
        const vector factor = (vector){0} + 0.5f * count;
        const vector term = (vector){0} + (float) *arguments[0];
        vector sums[CHAINS];
        for (int i = 0; i < CHAINS; i++) sums[i] = term + (float) i;
        const clock_t start = clock();
        for (int turn = 0; turn < TURNS; turn++)
#pragma GCC unroll 12
            for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * factor + term;
        const double rate = 2. * CHAINS * TURNS * (sizeof(vector) / sizeof(float)) *
                            CLOCKS_PER_SEC / (clock() - start);
        for (int i = 0; i < CHAINS * (int) (sizeof(vector) / sizeof(float)); i++)
            total += sums[i % CHAINS][i / CHAINS];
        best = rate > best ? rate : best;
    }
    return printf("%g\n", best) < 0 || total == 0;
}
