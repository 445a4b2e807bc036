#include "Source.h"

#include "Platform/System.h"
#include "SavedProgram.h"

#include <errno.h>

enum { INDEX_VERSION = 1, MAX_HEADER_BYTES = 100000000 /* as in safetensors */ };

static const int64_t MAX_EXTENT = INT64_MAX >> 8;

Status read_source(const Source* source, int64_t offset, int64_t count, void* target) {
    offset += source->start;
    if (source->bytes) {
        REQUIRE(count <= source->size - offset, "it is cut short");
        memcpy(target, source->bytes + offset, count);
        return STATUS_OK;
    }
    for (int64_t done = 0; done < count;) {
        const int got = read_at(source->descriptor, (char*) target + done,
                                lesser(count - done, BLOCK_BYTES), offset + done);
        REQUIRE(got >= 0, "%s", strerror(errno));
        REQUIRE(got > 0, "it is cut short");
        done += got;
    }
    return STATUS_OK;
}

/* Eight bytes at a time: tables[n] has the remainder of each byte that n zeros follow. */
uint32_t extend_crc(uint32_t crc, const void* bytes, int64_t count) {
    uint32_t tables[8][256];
    for (int byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ (remainder & 1 ? 0xedb88320 : 0);
        tables[0][byte] = remainder;
    }
    for (int n = 1; n < 8; n++)
        for (int byte = 0; byte < 256; byte++)
            tables[n][byte] = tables[n - 1][byte] >> 8 ^ tables[0][tables[n - 1][byte] & 0xff];

    const unsigned char* next = bytes;
    crc = ~crc;
    for (; count >= 8; count -= 8) {
        uint64_t word;
        memcpy(&word, next, sizeof word);
        next += sizeof word;
        word ^= crc;
        crc = 0;
#pragma GCC unroll 8
        for (int n = 0; n < 8; n++) crc ^= tables[7 - n][word >> 8 * n & 0xff];
    }
    while (count-- > 0) crc = crc >> 8 ^ tables[0][(crc ^ *next++) & 0xff];
    return ~crc;
}

Status check_head(const int64_t* head) {
    REQUIRE(!memcmp(&head[WORD_MAGIC], "SPROGRAM", sizeof *head), "it is not a saved program");
    REQUIRE(head[WORD_VERSION] == INDEX_VERSION,
            "expected an index of version %d, got %" PRId64 "; a later release may read it",
            INDEX_VERSION, head[WORD_VERSION]);
    REQUIRE(head[WORD_COUNT] >= HEAD_WORDS && head[WORD_COUNT] <= SP_MAX_INDEX_WORDS,
            "expected an index of %d to %d words, got %" PRId64, HEAD_WORDS, SP_MAX_INDEX_WORDS,
            head[WORD_COUNT]);
    REQUIRE(head[WORD_EXTENT] >= 8 * head[WORD_COUNT] && head[WORD_EXTENT] <= MAX_EXTENT,
            "an index of %" PRId64 " words cannot be part of %" PRId64 " bytes", head[WORD_COUNT],
            head[WORD_EXTENT]);
    return STATUS_OK;
}

static Status verify(const Source* source, const int64_t* index) {
    const int64_t extent = index[WORD_EXTENT];
    char* block = allocate(1, lesser(extent, BLOCK_BYTES));
    if (!block) return STATUS_NO_MEMORY;
    uint32_t crc = extend_crc(0, index + HEAD_WORDS, 8 * (index[WORD_COUNT] - HEAD_WORDS));
    Status status = STATUS_OK;
    for (int64_t offset = 8 * index[WORD_COUNT]; !status && offset < extent;
         offset += BLOCK_BYTES) {
        const int64_t count = lesser(extent - offset, BLOCK_BYTES);
        status = read_source(source, offset, count, block);
        crc = extend_crc(crc, block, count);
    }
    release(block);
    TRY(status);
    REQUIRE(crc == index[WORD_CHECKSUM],
            "the checksum does not match, so the file has been altered or damaged");
    return STATUS_OK;
}

Status read_index(Source* source, int64_t** index) {
    uint64_t header_bytes;
    TRY(read_source(source, 0, sizeof header_bytes, &header_bytes));
    REQUIRE(header_bytes <= MAX_HEADER_BYTES, "it is not a saved program");
    source->start = sizeof header_bytes + header_bytes;

    int64_t head[HEAD_WORDS];
    TRY(read_source(source, 0, sizeof head, head));
    TRY(check_head(head));
    char last; /* of the tensors: no memory is taken on the word of a file that lacks them */
    TRY(read_source(source, head[WORD_EXTENT] - 1, 1, &last));

    if (!(*index = allocate(head[WORD_COUNT], sizeof **index))) return STATUS_NO_MEMORY;
    memcpy(*index, head, sizeof head);
    TRY(read_source(source, sizeof head, 8 * (head[WORD_COUNT] - HEAD_WORDS), *index + HEAD_WORDS));
    return verify(source, *index);
}
