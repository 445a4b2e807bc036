/* The loop of memo.py, which owns the arrays and writes them. */
#include <stdint.h>
#include <string.h>

/* The cells of `cursor`. */
enum { MEMO_READ, MEMO_WRITTEN, MEMO_WORD_END, MEMO_SLOT };

/* Appends the values of each word of `text`, which ends in a space, until it ends or a word is not
 * known. Then it returns 0, and the cursor has that word's end and the slot that it should take.
 * A slot is 0, or the place of a record: a word's size, its count of values, those, and the word.
 */
static int python_recall(const char* text, int64_t size, const int32_t* slots, uint32_t mask,
                         const int32_t* records, int64_t* values, int64_t* cursor) {
    int64_t start = cursor[MEMO_READ], written = cursor[MEMO_WRITTEN];
    while (start < size) {
        uint32_t hash = 2166136261u; /* FNV-1a */
        int64_t end = start;
        for (; text[end] != ' '; end++) hash = (hash ^ (uint8_t) text[end]) * 16777619u;
        const int32_t* record;
        for (;; hash++) {
            if (!slots[hash & mask]) {
                memcpy(cursor, (int64_t[]){start, written, end, hash & mask}, 4 * sizeof *cursor);
                return 0;
            }
            record = records + slots[hash & mask];
            if (record[0] == end - start &&
                !memcmp(record + 2 + record[1], text + start, record[0]))
                break;
        }
        for (int i = 0; i < record[1]; i++) values[written++] = record[2 + i];
        start = end + 1;
    }
    cursor[MEMO_WRITTEN] = written;
    return 1;
}
