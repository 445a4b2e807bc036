#include "Lock.h"

#include "Platform/System.h"
#include "Tensor/Support.h"

static Mutex mutex = NEW_MUTEX;
static Condition changed = NEW_CONDITION;
static unsigned forks;
static int writes, waiting_forks; /* in the whole process */

static _Thread_local struct {
    Hold* holds;
    int writes;
} self;

void enter_critical(void) {
    lock_mutex(&mutex);
}

void leave_critical(void) {
    unlock_mutex(&mutex);
}

static void before_fork(void) {
    enter_critical();
    waiting_forks++;
    while (writes > self.writes) await_condition(&changed, &mutex);
    waiting_forks--;
}

static void resume_in_parent(void) {
    wake_all(&changed);
    leave_critical();
}

static void reset_in_child(void) {
    forks++;
    waiting_forks = 0;
    changed = (Condition) NEW_CONDITION;
    leave_critical();
}

__attribute__((constructor)) static void watch_forks(void) {
    around_fork(before_fork, resume_in_parent, reset_in_child);
}

static int own_reads(const Lock* lock) {
    int count = 0;
    for (const Hold* hold = self.holds; hold; hold = hold->outer) count += hold->lock == lock;
    return count;
}

/* After a fork, only what this thread had of the lock is still held. */
static void enter(Lock* lock) {
    enter_critical();
    if (lock->forks == forks) return;
    const bool owned = lock->owner == &self;
    *lock = (Lock){.readers = own_reads(lock),
                   .owner = owned ? &self : NULL,
                   .depth = owned ? lock->depth : 0,
                   .forks = forks};
}

void begin_reading(Lock* lock, Hold* hold) {
    enter(lock);
    while (lock->owner != &self && (lock->owner || (lock->waiting_writers && !own_reads(lock))))
        await_condition(&changed, &mutex);
    lock->readers++;
    leave_critical();
    *hold = (Hold){.lock = lock, .outer = self.holds};
    self.holds = hold;
}

void end_reading(const Hold* hold) {
    Lock* lock = hold->lock;
    enter(lock);
    if (--lock->readers == 0 && lock->waiting_writers) wake_all(&changed);
    leave_critical();
    self.holds = hold->outer;
}

Status begin_owning(Lock* lock) {
    REQUIRE(!own_reads(lock), "parameters cannot change inside a run that is reading them");
    enter(lock);
    lock->waiting_writers++;
    while (lock->owner != &self && (lock->owner || lock->readers))
        await_condition(&changed, &mutex);
    lock->waiting_writers--;
    lock->owner = &self;
    lock->depth++;
    leave_critical();
    return STATUS_OK;
}

void end_owning(Lock* lock) {
    enter(lock);
    if (lock->owner == &self && --lock->depth == 0) lock->owner = NULL;
    wake_all(&changed);
    leave_critical();
}

/* A new write stands aside for a waiting fork, unless it is part of one in progress. */
static void count_write(int change) {
    enter_critical();
    while (change > 0 && waiting_forks && !self.writes) await_condition(&changed, &mutex);
    writes += change;
    self.writes += change;
    if (waiting_forks) wake_all(&changed);
    leave_critical();
}

Status begin_writing(Lock* lock) {
    TRY(begin_owning(lock));
    count_write(1);
    return STATUS_OK;
}

void end_writing(Lock* lock) {
    count_write(-1);
    end_owning(lock);
}

/* Counted first, so that no thread stands aside while it has a lock that a write needs. */
void begin_excluding(Lock* lock) {
    count_write(1);
    begin_owning(lock);
}
