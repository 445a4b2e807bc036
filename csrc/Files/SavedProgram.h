/* Programs that Python saved, compiled for this CPU as they load. docs/file-format.md describes the
 * file. Nothing in it is trusted: one that is damaged, malformed or past a limit is refused.
 *
 *     sp_Saved_ptr saved = sp_load_program("model.safetensors", SP_PRECISION_INT8);
 *     run_program(sp_saved_program(saved), inputs, NULL, outputs, NULL);
 *
 * A valid file may still ask for much work; measure_program gives a run's memory beforehand. */
#pragma once

#include "../Runtime/Program.h"

BEGIN_PUBLIC

enum {
    SP_MAX_INDEX_WORDS = 33554432,
    SP_MAX_SAVED_NODES = 1048576,    /* and as many functions, outputs and symbols */
    SP_MAX_SAVED_OPERANDS = 4194304, /* of all edges; those in a scan count twice for each use */
    SP_MAX_SAVED_PARAMETERS = 16384, /* and as many in all the packed weights together */
    SP_MAX_SAVED_PACKINGS = 16,      /* of one parameter */
    SP_MAX_STEP_OPERANDS = 1024,     /* of one edge in a scan */
    SP_MAX_EMPTY_CELLS = 65536       /* the product of an empty tensor's other sizes */
};

typedef struct sp_saved* sp_Saved_ptr;

/* Each returns a new program, or NULL. Its matmuls by parameters and its large tables are in
 * `precision`, and it holds each such matrix only in packed form. The source is not needed
 * afterwards; a descriptor stays open, and keeps its position. On Windows a path is UTF-8. */
sp_Saved_ptr sp_load_program(const char* path, sp_Precision precision);
sp_Saved_ptr sp_load_program_from_descriptor(int descriptor, sp_Precision precision);
sp_Saved_ptr sp_load_program_from_memory(const void* bytes, int64_t size, sp_Precision precision);

/* Accepts NULL. */
void sp_free_saved(sp_Saved_ptr saved);

/* What the calls below return is borrowed from `saved`. Given NULL, they return NULL or 0. */

/* It runs forward only. One with cached attention needs a state: see Runtime/State.h. */
Program_ptr sp_saved_program(sp_Saved_ptr saved);

int sp_saved_input_count(sp_Saved_ptr saved);
int sp_saved_output_count(sp_Saved_ptr saved);

/* Inputs are numbered as the program takes them; a bad number gives NULL. A name is UTF-8. A
 * negative size is open, and those that are equal must be equal in a run. */
const char* sp_saved_input_name(sp_Saved_ptr saved, int input);
const Shape* sp_saved_input_shape(sp_Saved_ptr saved, int input);

/* For writers: whether a file with this index, and the right checksum, would load. */
Status sp_check_saved_index(const int64_t* words, int64_t count);

END_PUBLIC
