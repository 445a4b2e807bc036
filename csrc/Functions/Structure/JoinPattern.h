/* The patterns of ReduceJoin: their text, and the sizes and loop nest that they give. */
#pragma once

#include "Kernels/Nest.h"
#include "Functions/Traversal.h"

enum { RESULT = 2 /* the side after the two operands */, NAME_BYTES = 64 };

/* Dimensions are numbered as they first appear. */
typedef struct {
    int operands, dimensions;
    char names[NEST_RANK][NAME_BYTES];
    struct {
        int rank, dimension[MAX_RANK];
    } sides[3];
} Join_pattern;

Status parse_pattern(const char* text, Join_pattern* pattern);

/* The size of each dimension, from the operands' shapes. */
Status join_sizes(const Join_pattern* pattern, Signature* signature, bool truncate, int64_t* sizes);

bool side_has(const Join_pattern* pattern, int side, int dimension);

/* Walks dense `cells` of one side's shape over all the dimensions. */
Walk side_walk(const Join_pattern* pattern, int side, const Shape* shape, const void* cells);
