#define _GNU_SOURCE
#include "Cpu.h"

#include "Tensor/Support.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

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

#if defined(__x86_64__) && !defined(PORTABLE_VECTORS)
/* Linux saves AMX's registers only for a process that has asked. */
static bool may_use_amx(void) {
#ifdef __linux__
    enum { BF16_TILE_INT8 = 1 << 22 | 1 << 24 | 1 << 25, REQUEST_STATE = 0x1023, TILE_DATA = 18 };
    unsigned eax, ebx, ecx, edx = 0;
    __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
    return (edx & BF16_TILE_INT8) == BF16_TILE_INT8 &&
           syscall(SYS_arch_prctl, REQUEST_STATE, TILE_DATA) == 0;
#else
    return false;
#endif
}
#endif

static unsigned find_features(void) {
#if defined(PORTABLE_VECTORS)
    return ~0u;
#elif defined(__x86_64__)
    unsigned eax, ebx, ecx = 0, edx; /* older compilers have no names for these three bits */
    __get_cpuid(1, &eax, &ebx, &ecx, &edx);
    const unsigned halves = ecx & 1 << 29 ? CPU_F16C : 0;
    eax = 0;
    __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
    return halves | (eax & 1 << 4 ? CPU_AVX_VNNI : 0) | (eax & 1 << 5 ? CPU_AVX512_BF16 : 0) |
           (__builtin_cpu_supports("avx512bw") ? CPU_AVX512_BYTES : 0) |
           (__builtin_cpu_supports("avx512vnni") ? CPU_AVX512_VNNI : 0) |
           (may_use_amx() ? CPU_AMX : 0);
#elif defined(__ARM_FEATURE_DOTPROD)
    return CPU_NEON_DOT;
#elif defined(__aarch64__) && defined(__linux__)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? CPU_NEON_DOT : 0;
#else
    return 0;
#endif
}

int best_isa(void) {
#if defined(PORTABLE_VECTORS)
    return ISA_COUNT - 1;
#elif defined(__x86_64__)
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return ISA_BASELINE;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? ISA_AVX512
                                                                                   : ISA_AVX2;
#else
    return ISA_BASELINE;
#endif
}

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

/* Reads up to two numbers from a file, and says how many there were. */
static int read_numbers(const char* directory, const char* name, long* first, long* second) {
    char path[1200];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE* file = fopen(path, "r");
    if (!file) return 0;
    const int count = fscanf(file, "%ld %ld", first, second);
    fclose(file);
    return count;
}

/* The tightest quota of a group and its ancestors, in either version of cgroups. */
static int group_cpus(const char* root, const char* controller, const char* group) {
    char directory[1100];
    int64_t cpus = MAX_THREADS;
    snprintf(directory, sizeof directory, "%s%s%s/", root, controller, group);
    for (char* cut; (cut = strrchr(directory, '/')) && cut >= directory + strlen(root);) {
        long quota = 0, period = 0, unused;
        *cut = '\0';
        if (read_numbers(directory, "cpu.max", &quota, &period) < 2) {
            read_numbers(directory, "cpu.cfs_quota_us", &quota, &unused);
            read_numbers(directory, "cpu.cfs_period_us", &period, &unused);
        }
        if (quota > 0 && period > 0) cpus = lesser(cpus, greater(quota / period, 1));
    }
    return cpus;
}

int quota_cpus(const char* membership, const char* root) {
    int cpus = group_cpus(root, "/cpu", "");
    FILE* file = fopen(membership, "r");
    if (!file) return cpus;
    for (char line[1024]; fgets(line, sizeof line, file);) { /* "id:controllers:group" */
        line[strcspn(line, "\n")] = '\0';
        const char* group = strstr(line, ":/");
        if (!group) continue;
        if (strstr(line, "::/"))
            cpus = lesser(cpus, group_cpus(root, "", group + 1));
        else if (strstr(line, ":cpu,") || strstr(line, "cpu:/"))
            cpus = lesser(cpus, group_cpus(root, "/cpu", group + 1));
    }
    fclose(file);
    return cpus;
}

int default_thread_count(void) {
    const char* setting = getenv("SEQUENCEPROCESSING_NUM_THREADS");
    const long wanted = setting ? strtol(setting, NULL, 10) : 0;
    if (wanted > 0) return lesser(wanted, MAX_THREADS);
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);
#endif
    return lesser(greater(cpus, 1), quota_cpus("/proc/self/cgroup", "/sys/fs/cgroup"));
}
