/* A readers-writer lock that favours writers, and lets a thread that has it take it again. A fork
 * waits for writes in progress, and leaves the lock free in the child, whose other threads are
 * gone. A pthread_rwlock_t promises none of these. */
#pragma once

#include "Tensor/Error.h"

/* All zeros is unlocked. */
typedef struct {
    int readers, waiting_writers;
    const void* owner; /* the thread that has it alone, or NULL */
    int depth;         /* how often that thread has taken it */
    unsigned forks;    /* as of the last use */
} Lock;

/* A thread's read of a Lock. It lives on that thread's stack. */
typedef struct hold {
    Lock* lock;
    struct hold* outer;
} Hold;

void begin_reading(Lock* lock, Hold* hold);
void end_reading(const Hold* hold);

/* Fails if this thread is reading the lock, since it would wait for itself. A writer must not wait
 * for anything that a forking thread may hold, such as an interpreter's lock. */
Status begin_writing(Lock* lock);
void end_writing(Lock* lock);

/* Writing, for a lock that no thread reads or owns. It may be taken in the course of a write. */
void begin_excluding(Lock* lock);

/* Keeps other threads out, as writing does, but does not hold up a fork. */
Status begin_owning(Lock* lock);
void end_owning(Lock* lock);

/* The one mutex behind every Lock. It also guards other changes of a few instructions. */
void enter_critical(void);
void leave_critical(void);
