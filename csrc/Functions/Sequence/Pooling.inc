/* Adds each cell of `backward` to the first of the rows that equals the maximum in its column, or
 * to the last row if none does, as with NaN. */
static void KERNEL(reach_maxima)(void* gradient, const void* input, const void* maxima,
                                 const void* backward, int64_t rows, int64_t width) {
    EACH_VECTOR(width, {
        const vec largest = load((const real*) maxima + i, n);
        vec owed = load((const real*) backward + i, n);
        int64_t cell = i;
        for (int64_t row = 1; row < rows; row++, cell += width) {
            const ivec found = load((const real*) input + cell, n) == largest;
            emit((real*) gradient + cell, only(found, owed), n, true);
            owed = only(~found, owed);
        }
        emit((real*) gradient + cell, owed, n, true);
    });
}
