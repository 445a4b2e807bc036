/* A readers-writer lock that favours writers, lets a reader read again, and is free in the child of
 * a fork, whose other threads are gone. A pthread_rwlock_t promises none of the three. */
#pragma once

#include "Tensor/Error.h"

/* All zeros is unlocked. */
typedef struct {
    int readers, waiting_writers;
    bool writing;
    unsigned forks; /* as of the last use */
} Lock;

/* A thread's read of a Lock. It lives on that thread's stack. */
typedef struct hold {
    Lock* lock;
    struct hold* outer;
} Hold;

void begin_reading(Lock* lock, Hold* hold);
void end_reading(const Hold* hold);

/* Fails if this thread is reading the lock, since it would wait for itself. */
Status begin_writing(Lock* lock);
void end_writing(Lock* lock);

/* The one mutex behind every Lock. It also guards other changes of a few instructions. */
void enter_critical(void);
void leave_critical(void);
