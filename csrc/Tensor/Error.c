#include "Error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[512];
static _Thread_local Status latest;

const char* last_error(void) {
    return message;
}

Status last_status(void) {
    return latest;
}

Status report_error(Status status, const char* format, ...) {
    char text[sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    strcpy(message, text);
    return latest = status;
}
