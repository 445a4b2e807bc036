/* The library never prints, exits or aborts. A call that fails returns NULL or a non-zero Status,
 * and leaves a message for the calling thread. */
#pragma once

#include "Public.h"

BEGIN_PUBLIC

typedef enum {
    STATUS_OK,
    STATUS_BAD_VALUE, /* a shape, index or setting is wrong */
    STATUS_BAD_TYPE,  /* a tensor has the wrong Dtype */
    STATUS_NO_MEMORY,
    STATUS_FUNCTION_FAILED /* a caller's own Function failed */
} Status;

/* This thread's latest failure. The text lasts until its next one. */
const char* last_error(void);
Status last_status(void);

/* Records a failure, formatted as by printf, and returns `status`. last_error() may be one of the
 * arguments. */
Status report_error(Status status, const char* format, ...) __attribute__((format(printf, 2, 3)));

END_PUBLIC
