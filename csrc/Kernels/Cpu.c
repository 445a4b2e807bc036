#include "Cpu.h"

#include "Platform/System.h"
#include "Tensor/Support.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name, *offers; /* offers: the choices on a CPU whose best this is */
    int vector_bytes;
} ISAS[] = {
    [ISA_BASELINE] = {.name = "baseline", .offers = "baseline", .vector_bytes = 16},
    [ISA_AVX2] = {.name = "avx2", .offers = "baseline or avx2", .vector_bytes = 32},
    [ISA_AVX512] = {.name = "avx512", .offers = "baseline, avx2 or avx512", .vector_bytes = 64},
};

int active_isa;
unsigned cpu_features;
static char refused_isa[32];

int vector_bytes(void) {
    return ISAS[active_isa].vector_bytes;
}

#if defined(PORTABLE_VECTORS)

static unsigned find_features(void) {
    return ~0u;
}

int best_isa(void) {
    return ISA_COUNT - 1;
}

#elif defined(__x86_64__)
/* __builtin_cpu_supports needs a runtime that not every system links, and lacks the newer names. */
#include <cpuid.h>

enum { EAX, EBX, ECX, EDX };

static bool has_bit(unsigned leaf, unsigned subleaf, int word, int bit) {
    unsigned words[4] = {0};
    __get_cpuid_count(leaf, subleaf, &words[EAX], &words[EBX], &words[ECX], &words[EDX]);
    return words[word] >> bit & 1;
}

/* Whether the system keeps these sets of registers when it switches threads. */
static bool is_saved(unsigned sets) {
    unsigned saved = 0;
    if (has_bit(1, 0, ECX, 27)) __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    return (saved & sets) == sets;
}

static unsigned find_features(void) {
    const bool amx = has_bit(7, 0, EDX, 22) && has_bit(7, 0, EDX, 24) && has_bit(7, 0, EDX, 25);
    return (has_bit(1, 0, ECX, 29) ? CPU_F16C : 0) | (has_bit(7, 1, EAX, 4) ? CPU_AVX_VNNI : 0) |
           (has_bit(7, 1, EAX, 5) ? CPU_AVX512_BF16 : 0) |
           (has_bit(7, 0, EBX, 30) ? CPU_AVX512_BYTES : 0) |
           (has_bit(7, 0, ECX, 11) ? CPU_AVX512_VNNI : 0) | (amx && request_amx() ? CPU_AMX : 0);
}

int best_isa(void) {
    enum { YMM = 0x06, ZMM = 0xe6, FMA = 12, AVX2 = 5, AVX512F = 16, AVX512DQ = 17 };
    if (!is_saved(YMM) || !has_bit(1, 0, ECX, FMA) || !has_bit(7, 0, EBX, AVX2))
        return ISA_BASELINE;
    const bool wide = has_bit(7, 0, EBX, AVX512F) && has_bit(7, 0, EBX, AVX512DQ);
    return wide && is_saved(ZMM) ? ISA_AVX512 : ISA_AVX2;
}

#else

static unsigned find_features(void) {
    return has_arm_dot_product() ? CPU_NEON_DOT : 0;
}

int best_isa(void) {
    return ISA_BASELINE;
}

#endif

__attribute__((constructor)) static void choose_isa(void) {
    const char* wanted = getenv("SEQUENCEPROCESSING_ISA");
    active_isa = best_isa();
    cpu_features = find_features();
    if (!wanted || !*wanted) return;
    for (int isa = 0; isa <= best_isa(); isa++) {
        if (strcmp(wanted, ISAS[isa].name) != 0) continue;
        active_isa = isa;
        return;
    }
    snprintf(refused_isa, sizeof refused_isa, "%s", wanted);
}

const char* instruction_set(void) {
    if (!*refused_isa) return ISAS[active_isa].name;
    return REFUSE("SEQUENCEPROCESSING_ISA: expected %s on this CPU, got '%s'",
                  ISAS[best_isa()].offers, refused_isa);
}

int default_thread_count(void) {
    const char* setting = getenv("SEQUENCEPROCESSING_NUM_THREADS");
    const long wanted = setting ? strtol(setting, NULL, 10) : 0;
    return lesser(wanted > 0 ? wanted : usable_cpus(), MAX_THREADS);
}
