#include "Reader.h"

#include "SavedProgram.h"
#include "Tensor/Dtypes.h"
#include "Tensor/Layout.h"

#include <limits.h>

Status expect_range(int64_t number, int64_t least, int64_t most, const char* what) {
    REQUIRE(number >= least && number <= most,
            "%s: expected %" PRId64 " to %" PRId64 ", got %" PRId64, what, least, most, number);
    return STATUS_OK;
}

Status narrow_words(const int64_t* words, int64_t count, int* target) {
    for (int64_t i = 0; i < count; i++) {
        TRY(expect_range(words[i], INT_MIN, INT_MAX, "an int"));
        target[i] = words[i];
    }
    return STATUS_OK;
}

Status find_function(const Reader* reader, int64_t number, const Made_function** found) {
    TRY(expect_range(number, 0, reader->functions.count - 1, "a function's number"));
    *found = &reader->functions.items[number];
    return STATUS_OK;
}

static Status take_words(Reader* reader, int64_t count, const int64_t** words) {
    REQUIRE(count >= 0 && count <= reader->end - reader->next, "it runs past the end of the index");
    *words = reader->next;
    reader->next += count;
    return STATUS_OK;
}

static Status take_bytes(Reader* reader, Field* field, bool text) {
    TRY(take_words(reader, field->whole < 0 ? -1 : field->whole / 8 + 1, &field->words));
    field->bytes = (const char*) field->words;
    REQUIRE(!field->bytes[field->whole], "expected a zero after %" PRId64 " bytes", field->whole);
    for (int64_t i = 0; i < field->whole; i++) {
        REQUIRE(!text || field->bytes[i], "the text '%s' holds a zero byte", field->bytes);
        if (!text) TRY(expect_range(field->bytes[i], 0, 1, "a bool"));
    }
    return STATUS_OK;
}

static Status read_field(Reader* reader, char letter, Field* field) {
    const int64_t* word = NULL;
    const Made_function* made = NULL;
    TRY(take_words(reader, 1, &word));
    *field = (Field){.whole = *word};
    switch (letter) {
    case 'b': return expect_range(*word, 0, 1, "a bool");
    case 'i': return expect_range(*word, INT_MIN, INT_MAX, "an int");
    case 'l': return STATUS_OK;
    case 'r': memcpy(&field->real, word, sizeof field->real); return STATUS_OK;
    case 'p':
        field->whole = *word ? reader->precision : SP_PRECISION_FULL;
        return expect_range(*word, 0, 1, "a bool");
    case 'f':
        if (*word == -1) return STATUS_OK;
        TRY(find_function(reader, *word, &made));
        field->function = made->function;
        return STATUS_OK;
    case 't':
    case 'B': return take_bytes(reader, field, letter == 't');
    default: return take_words(reader, multiply_sizes(*word, letter - '0'), &field->words);
    }
}

Status read_fields(Reader* reader, const char* form, Field* fields) {
    for (int i = 0; form[i]; i++) TRY(read_field(reader, form[i], &fields[i]));
    return STATUS_OK;
}

Status read_shape(Reader* reader, Shape* shape) {
    Field f[2];
    TRY(read_fields(reader, "i1", f));
    TRY(expect_range(f[0].whole, 0, DTYPE_COUNT - 1, "a dtype"));
    TRY(expect_range(f[1].whole, 0, MAX_RANK, "the number of axes"));
    *shape = (Shape){.dtype = f[0].whole, .rank = f[1].whole};
    for (int axis = 0; axis < shape->rank; axis++) {
        shape->size[axis] = f[1].words[axis];
        TRY(expect_range(shape->size[axis], -SP_MAX_SAVED_NODES, INT64_MAX, "a size"));
    }
    return check_shape(shape, true);
}
