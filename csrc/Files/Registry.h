/* The constructors that a saved program may call. */
#pragma once

#include "Reader.h"

/* Reads a constructor's name and arguments, and adds what it makes to the reader's functions. */
Status read_function(Reader* reader);
