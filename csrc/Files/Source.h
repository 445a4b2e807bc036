/* The bytes of a saved program, in a file or in memory, and the index at their start. */
#pragma once

#include "Tensor/Support.h"

/* The first words of an index. */
enum {
    WORD_MAGIC,
    WORD_VERSION,
    WORD_COUNT,    /* of the index's words */
    WORD_EXTENT,   /* the bytes of the index and of the tensors after it */
    WORD_CHECKSUM, /* the CRC-32 of those bytes, from the next word on */
    HEAD_WORDS
};

enum { BLOCK_BYTES = 1 << 18 };

typedef struct {
    const char* bytes; /* `size` of them; or NULL, to read the descriptor */
    int64_t size;
    int descriptor;
    int64_t start; /* of the index, once it is found. Offsets count from here. */
} Source;

/* Reads all `count` bytes, or fails. */
Status read_source(const Source* source, int64_t offset, int64_t count, void* target);

/* Checks the first HEAD_WORDS of an index, but for the checksum. */
Status check_head(const int64_t* head);

/* Finds the index, and checks the head and the checksum. The caller releases `*index` regardless.
 */
Status read_index(Source* source, int64_t** index);

/* What zlib's crc32 gives: `crc` is 0, or that of the bytes before. */
uint32_t extend_crc(uint32_t crc, const void* bytes, int64_t count);
