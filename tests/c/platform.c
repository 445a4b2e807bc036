#define _POSIX_C_SOURCE 200809L
#include "Platform/Quota.h"
#include "Platform/System.h"
#include "Kernels/Cpu.h"
#include "check.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

TEST(a_read_at_an_offset_keeps_the_position) {
    const int descriptor = open_for_reading("tests/fixtures/programs/tagger.safetensors");
    if (!CHECK(descriptor >= 0)) return;
    const int64_t size = lseek(descriptor, 0, SEEK_END);
    char bytes[4];
    lseek(descriptor, 3, SEEK_SET);
    CHECK(read_at(descriptor, bytes, 2, 8) == 2 && !memcmp(bytes, "{\"", 2));
    CHECK(read_at(descriptor, bytes, 4, size - 1) == 1);
    CHECK(read_at(descriptor, bytes, 4, size) == 0);
    CHECK(read_at(descriptor, bytes, 4, (INT64_C(1) << 32) + 8) == 0);
    CHECK(lseek(descriptor, 0, SEEK_CUR) == 3);
    close_descriptor(descriptor);
    CHECK(read_at(descriptor, bytes, 4, 0) == -1 && errno == EBADF);
    CHECK(read_at(-1, bytes, 4, 0) == -1 && errno == EBADF);
}

static struct {
    Mutex mutex;
    Condition changed;
    int arrived;
} meeting = {.mutex = NEW_MUTEX, .changed = NEW_CONDITION};

static void* arrive(void* count) {
    lock_mutex(&meeting.mutex);
    meeting.arrived += (intptr_t) count;
    wake_all(&meeting.changed);
    unlock_mutex(&meeting.mutex);
    return NULL;
}

/* The pool's callers do the work themselves if no thread starts, so they would not notice. */
TEST(a_thread_starts_and_wakes_its_starter) {
    const double start = monotonic_seconds();
    lock_mutex(&meeting.mutex);
    meeting.arrived = 0;
    if (CHECK(start_thread(arrive, (void*) 7)))
        while (!meeting.arrived) await_condition(&meeting.changed, &meeting.mutex);
    CHECK(meeting.arrived == 7);
    unlock_mutex(&meeting.mutex);
    CHECK(monotonic_seconds() > start && monotonic_seconds() < start + 600);
}

/* Zig's runtime finds nothing on any CPU. */
#if defined(__GLIBC__) && defined(__x86_64__) && !defined(PORTABLE_VECTORS)
TEST(the_compilers_runtime_finds_the_same_instructions) {
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
    CHECK(best_isa() == (!avx2 ? ISA_BASELINE : avx512 ? ISA_AVX512 : ISA_AVX2));
    if (!avx512) return;
    CHECK(!(cpu_features & CPU_AVX512_BYTES) == !__builtin_cpu_supports("avx512bw"));
    CHECK(!(cpu_features & CPU_AVX512_VNNI) == !__builtin_cpu_supports("avx512vnni"));
}
#endif

#ifdef __linux__
/* Makes files, or folders where there is no text, asks for the quota, and removes them. */
static int quota_given(const char* files[][2], int count) {
    char root[] = "/tmp/quota-XXXXXX", paths[8][96];
    if (!CHECK(mkdtemp(root))) return 0;
    for (int i = 0; i < count; i++) {
        snprintf(paths[i], sizeof paths[i], "%s/%s", root, files[i][0]);
        FILE* file = files[i][1] ? fopen(paths[i], "w") : NULL;
        if (file) {
            fputs(files[i][1], file);
            fclose(file);
        } else
            mkdir(paths[i], 0700);
    }
    const int cpus = quota_cpus(paths[0], root);
    while (count--) remove(paths[count]);
    remove(root);
    return cpus;
}

TEST(a_cgroup_quota_rounds_down) {
    CHECK(quota_given((const char*[][2]){{"self", "0::/\n"}, {"cpu.max", "150000 100000\n"}}, 2) ==
          1);
    CHECK(quota_given((const char*[][2]){{"self", "0::/\n"}, {"cpu.max", "max 100000\n"}}, 2) ==
          INT_MAX);
    CHECK(
        quota_given(
            (const char*[][2]){{"self", "0::/a/b\n"}, {"a", NULL}, {"a/cpu.max", "300000 100000"}},
            3) == 3);
    CHECK(quota_given((const char*[][2]){{"self", "2:cpu,cpuacct:/a\n"},
                                         {"cpu", NULL},
                                         {"cpu/a", NULL},
                                         {"cpu/a/cpu.cfs_quota_us", "250000"},
                                         {"cpu/a/cpu.cfs_period_us", "100000"}},
                      5) == 2);
}
#endif
