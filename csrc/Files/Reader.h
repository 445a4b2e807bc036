/* Takes checked values from the words of an index. */
#pragma once

#include "Graph/Function.h"
#include "Kernels/Machine.h"
#include "Tensor/Support.h"

typedef struct {
    Function* function;
    int64_t operands; /* of the edges that it holds, if it is a scan */
} Made_function;

/* What an edge of this function counts towards SP_MAX_SAVED_OPERANDS. */
static inline int64_t edge_operands(const Made_function* made, int64_t input_count) {
    return input_count + function_output_count(made->function) + made->operands;
}

typedef struct {
    const int64_t *next, *end;
    sp_Precision precision;        /* that the caller asked for */
    LIST(Made_function) functions; /* so far, which later records name by number */
} Reader;

/* One value. A list or a text stays in the index. */
typedef struct {
    int64_t whole; /* a number, or the length of a list or a text */
    double real;
    const Function* function;
    const int64_t* words;
    const char* bytes;
} Field;

enum { MAX_FIELDS = 10 };

/* Reads a field for each letter of `form`:
 *
 *     b  a bool         f  a function's number, or -1 for none
 *     i  an int         p  a bool: if true, it stands for the reader's precision
 *     l  an int64_t     t  a text, and B an array of bools: a length, and bytes that end in zeros
 *     r  a double       1 to 9  a list: a length, and that many words for each item */
Status read_fields(Reader* reader, const char* form, Field* fields);

Status read_shape(Reader* reader, Shape* shape);

/* `what` names the number in the message. */
Status expect_range(int64_t number, int64_t least, int64_t most, const char* what);

/* Copies words that must each fit an int. */
Status narrow_words(const int64_t* words, int64_t count, int* target);

/* The function of this number. */
Status find_function(const Reader* reader, int64_t number, const Made_function** found);
