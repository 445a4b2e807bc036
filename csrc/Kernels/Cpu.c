#define _GNU_SOURCE
#include "Cpu.h"

#include "Tensor/Support.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char* const ISA_NAMES[] = {"baseline", "avx2", "avx512"};

int active_isa;
static char refused_isa[32];

int best_isa(void) {
#if defined(PORTABLE_VECTORS)
    return ISA_COUNT - 1;
#elif defined(__x86_64__)
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? 2 : 1;
#else
    return 0;
#endif
}

__attribute__((constructor)) static void choose_isa(void) {
    const char* wanted = getenv("SEQUENCEPROCESSING_ISA");
    active_isa = best_isa();
    if (!wanted || !*wanted) return;
    for (int isa = 0; isa <= best_isa(); isa++) {
        if (strcmp(wanted, ISA_NAMES[isa]) != 0) continue;
        active_isa = isa;
        return;
    }
    snprintf(refused_isa, sizeof refused_isa, "%s", wanted);
}

const char* instruction_set(void) {
    static const char* const OFFERS[] = {"baseline", "baseline or avx2",
                                         "baseline, avx2 or avx512"};
    if (!*refused_isa) return ISA_NAMES[active_isa];
    return REFUSE("SEQUENCEPROCESSING_ISA: expected %s on this CPU, got '%s'", OFFERS[best_isa()],
                  refused_isa);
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
