/* What stands between BEGIN_PUBLIC and END_PUBLIC is exported from the shared library, has C
 * linkage in C++, and is declared to Python. Everything else is private. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define BEGIN_PUBLIC _Pragma("GCC visibility push(default)") extern "C" {
#define END_PUBLIC                                                                                 \
    }                                                                                              \
    _Pragma("GCC visibility pop")
#else
#define BEGIN_PUBLIC _Pragma("GCC visibility push(default)")
#define END_PUBLIC _Pragma("GCC visibility pop")
#endif
