/* The inputs that every function of a CRF starts with. */
#pragma once

#include "Functions/ShapeRules.h"

enum { SCORES, LENGTHS, TRANSITIONS, START, END, CRF_INPUTS };

/* Checks the scores and lengths and, if the call has them, the three tables. */
static inline Status expect_crf(Signature* signature) {
    const Shape* scores = &signature->inputs[SCORES];
    int64_t sequences;
    TRY(expect_real(signature, SCORES, "the scores"));
    REQUIRE(scores->rank == 2 && scores->size[1] != 0,
            "the scores must be a matrix, with a column for each label");
    TRY(expect_lengths(signature, LENGTHS, &sequences));
    if (signature->input_count == TRANSITIONS) return STATUS_OK;
    REQUIRE(signature->input_count >= CRF_INPUTS, "expected transitions, start and end together");
    const int64_t labels = scores->size[1];
    const Shape square = {.dtype = scores->dtype, .rank = 2, .size = {labels, labels}};
    const Shape row = {.dtype = scores->dtype, .rank = 1, .size = {labels}};
    TRY(expect_shape(signature, TRANSITIONS, square, "the transitions"));
    TRY(expect_shape(signature, START, row, "the start scores"));
    return expect_shape(signature, END, row, "the end scores");
}
