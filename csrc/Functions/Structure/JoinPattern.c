#include "JoinPattern.h"

static const char SPACE[] = " \t\n\r";

bool side_has(const Join_pattern* pattern, int side, int dimension) {
    for (int axis = 0; axis < pattern->sides[side].rank; axis++)
        if (pattern->sides[side].dimension[axis] == dimension) return true;
    return false;
}

/* Letters, digits, underscores, and any character beyond ASCII. */
static int name_length(const char* text) {
    int length = 0;
    for (unsigned char c; length < NAME_BYTES && (c = text[length]); length++)
        if (!(c >= 0x80 || c == '_' || (c >= '0' && c <= '9') ||
              ((c | 0x20) >= 'a' && (c | 0x20) <= 'z')))
            break;
    return length;
}

static Status add_name(Join_pattern* pattern, int side, const char* text, int length) {
    char name[NAME_BYTES] = "";
    int dimension = 0;
    REQUIRE(length < NAME_BYTES, "a name is longer than %d bytes", NAME_BYTES - 1);
    memcpy(name, text, length);
    while (dimension < pattern->dimensions && strcmp(pattern->names[dimension], name) != 0)
        dimension++;
    REQUIRE(!side_has(pattern, side, dimension), "dimension '%s' is repeated", name);
    REQUIRE(pattern->sides[side].rank < MAX_RANK, "a tensor has at most %d dimensions", MAX_RANK);
    if (dimension == pattern->dimensions) {
        REQUIRE(side != RESULT,
                "dimension '%s' is unknown: no operand has it (spaces separate names)", name);
        strcpy(pattern->names[pattern->dimensions++], name);
    }
    pattern->sides[side].dimension[pattern->sides[side].rank++] = dimension;
    return STATUS_OK;
}

Status parse_pattern(const char* text, Join_pattern* pattern) {
    int side = 0;
    *pattern = (Join_pattern){.operands = 1};
    for (int length; *(text += strspn(text, SPACE)); text += length) {
        if ((length = name_length(text)))
            TRY(add_name(pattern, side, text, length));
        else if (*text == ',' && side == 0) {
            side = length = 1;
            pattern->operands = 2;
        } else if (strncmp(text, "->", 2) == 0 && side != RESULT) {
            side = RESULT;
            length = 2;
        } else
            return report_error(STATUS_BAD_VALUE, "unexpected '%c'", *text);
    }
    REQUIRE(side == RESULT, "expected '->' before the result's dimensions");
    return STATUS_OK;
}

Status join_sizes(const Join_pattern* pattern, Signature* signature, bool truncate,
                  int64_t* sizes) {
    REQUIRE(signature->input_count == pattern->operands, "expected %d operand(s)",
            pattern->operands);
    for (int side = 0; side < pattern->operands; side++) {
        const Shape* shape = &signature->inputs[side];
        REQUIRE(shape->rank == pattern->sides[side].rank,
                "the pattern names %d dimension(s) for operand %d", pattern->sides[side].rank,
                side + 1);
        for (int axis = 0; axis < shape->rank; axis++) {
            const int dimension = pattern->sides[side].dimension[axis];
            int64_t *size = &sizes[dimension], own = shape->size[axis];
            if (side == 0 || !side_has(pattern, 0, dimension) || *size == own)
                *size = own;
            else if (truncate)
                *size = greater(lesser(*size, own), SIZE_UNKNOWN);
            else
                REQUIRE(match_size(signature, size, own),
                        "dimension '%s' has unequal sizes %" PRId64 " and %" PRId64,
                        pattern->names[dimension], *size, own);
        }
    }
    return STATUS_OK;
}

Walk side_walk(const Join_pattern* pattern, int side, const Shape* shape, const void* cells) {
    Walk walk = {.data = cells, .dtype = shape->dtype, .stride = {0}};
    int64_t strides[MAX_RANK];
    dense_strides(shape, strides);
    for (int axis = 0; axis < shape->rank; axis++)
        walk.stride[pattern->sides[side].dimension[axis]] = strides[axis];
    return walk;
}
