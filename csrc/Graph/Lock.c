#include "Lock.h"

#include "Tensor/Support.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static unsigned forks;
static _Thread_local Hold* holds;

void enter_critical(void) {
    pthread_mutex_lock(&mutex);
}

void leave_critical(void) {
    pthread_mutex_unlock(&mutex);
}

static void reset_in_child(void) {
    forks++;
    pthread_cond_init(&changed, NULL);
    leave_critical();
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(enter_critical, leave_critical, reset_in_child);
}

static int own_reads(const Lock* lock) {
    int count = 0;
    for (const Hold* hold = holds; hold; hold = hold->outer) count += hold->lock == lock;
    return count;
}

static void enter(Lock* lock) {
    enter_critical();
    if (lock->forks != forks) *lock = (Lock){.readers = own_reads(lock), .forks = forks};
}

void begin_reading(Lock* lock, Hold* hold) {
    enter(lock);
    while (lock->writing || (lock->waiting_writers && !own_reads(lock)))
        pthread_cond_wait(&changed, &mutex);
    lock->readers++;
    leave_critical();
    *hold = (Hold){.lock = lock, .outer = holds};
    holds = hold;
}

void end_reading(const Hold* hold) {
    Lock* lock = hold->lock;
    enter(lock);
    if (--lock->readers == 0 && lock->waiting_writers) pthread_cond_broadcast(&changed);
    leave_critical();
    holds = hold->outer;
}

Status begin_writing(Lock* lock) {
    REQUIRE(!own_reads(lock), "parameters cannot change inside a run that is reading them");
    enter(lock);
    lock->waiting_writers++;
    while (lock->writing || lock->readers) pthread_cond_wait(&changed, &mutex);
    lock->waiting_writers--;
    lock->writing = true;
    leave_critical();
    return STATUS_OK;
}

void end_writing(Lock* lock) {
    enter(lock);
    lock->writing = false;
    pthread_cond_broadcast(&changed);
    leave_critical();
}
