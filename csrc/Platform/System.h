/* All that the library asks of the operating system. Posix.c and Windows.c each define every call,
 * and no other file tests which system it is on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef _WIN32
/* An SRWLOCK and a CONDITION_VARIABLE, spelled out to keep <windows.h> and its macros away. */
typedef struct {
    void* state;
} Mutex, Condition;
#define NEW_MUTEX {0}
#define NEW_CONDITION {0}
#else
#include <pthread.h>
typedef pthread_mutex_t Mutex;
typedef pthread_cond_t Condition;
#define NEW_MUTEX PTHREAD_MUTEX_INITIALIZER
#define NEW_CONDITION PTHREAD_COND_INITIALIZER
#endif

void lock_mutex(Mutex* mutex);
void unlock_mutex(Mutex* mutex);

/* Unlocks the mutex while it sleeps. It may wake for no reason. */
void await_condition(Condition* condition, Mutex* mutex);
void wake_all(Condition* condition);

enum { THREAD_STACK_BYTES = 2 << 20 };

/* Starts a thread that nobody joins, if it can. Signals go to the program's own threads. */
bool start_thread(void* (*run)(void*), void* argument);

/* Lets another thread have this core. */
void yield_core(void);

/* Has these called around each fork, where there are forks. Any may be NULL. */
void around_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

double monotonic_seconds(void);

/* The CPUs that this process may use: at least 1. */
int usable_cpus(void);

/* Asks the system to keep AMX's registers for this process, and says whether it will. */
bool request_amx(void);

/* Whether an ARM CPU has `sdot`, which only the system can tell. */
bool has_arm_dot_product(void);

/* A hint that all these bytes will soon be written. */
void prefer_huge_pages(void* start, int64_t bytes);

/* A descriptor, or -1 with errno set. The path is UTF-8 where paths are not bytes. */
int open_for_reading(const char* path);
void close_descriptor(int descriptor);

/* Reads up to `count` bytes, and keeps the descriptor's position. Gives how many, which is 0 at the
 * end, or -1 with errno set. */
int read_at(int descriptor, void* target, int count, int64_t offset);
