/* Linux and macOS. */
#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include "System.h"

#ifndef _WIN32
#include "Quota.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/auxv.h>
#include <sys/syscall.h>
#endif

void lock_mutex(Mutex* mutex) {
    pthread_mutex_lock(mutex);
}

void unlock_mutex(Mutex* mutex) {
    pthread_mutex_unlock(mutex);
}

void await_condition(Condition* condition, Mutex* mutex) {
    pthread_cond_wait(condition, mutex);
}

void wake_all(Condition* condition) {
    pthread_cond_broadcast(condition);
}

bool start_thread(void* (*run)(void*), void* argument) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return false;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    const bool started = pthread_create(&thread, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

void yield_core(void) {
    sched_yield();
}

void around_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}

double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

int usable_cpus(void) {
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);
    const int quota = quota_cpus("/proc/self/cgroup", "/sys/fs/cgroup");
    if (quota < cpus) cpus = quota;
#endif
    return cpus > 1 ? cpus : 1;
}

bool request_amx(void) {
#if defined(__linux__) && defined(__x86_64__)
    enum { REQUEST_STATE = 0x1023, TILE_DATA = 18 };
    return syscall(SYS_arch_prctl, REQUEST_STATE, TILE_DATA) == 0;
#else
    return false;
#endif
}

bool has_arm_dot_product(void) {
#if defined(__ARM_FEATURE_DOTPROD)
    return true;
#elif defined(__linux__) && defined(__aarch64__)
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}

void prefer_huge_pages(void* start, int64_t bytes) {
#ifdef MADV_HUGEPAGE
    const int64_t huge = 2 << 20, before = -(uintptr_t) start % huge;
    if (bytes >= before + huge)
        madvise((char*) start + before, (bytes - before) / huge * huge, MADV_HUGEPAGE);
#else
    (void) start, (void) bytes;
#endif
}

/* Without O_NONBLOCK, opening a pipe would wait for its writer. */
int open_for_reading(const char* path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

void close_descriptor(int descriptor) {
    close(descriptor);
}

int read_at(int descriptor, void* target, int count, int64_t offset) {
    for (;;) {
        const int got = pread(descriptor, target, count, offset);
        if (got >= 0 || errno != EINTR) return got;
    }
}
#endif
