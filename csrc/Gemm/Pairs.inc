/* AVX-512's words of two bfloat16, carried in the lanes of a float32 vector. Under PORTABLE_VECTORS
 * plain C stands in for each instruction. */

/* Rounds 32 cells, and keeps their order. */
INLINE vec pair_neighbours(vec first, vec second) {
#if X86_BYTES
    return (vec) _mm512_cvtne2ps_pbh(second, first);
#else
    uvec words = {0};
    for (int cell = 0; cell < 2 * LANES; cell++) {
        const float value = cell < LANES ? first[cell] : second[cell - LANES];
        words[cell / 2] |= nearest_bfloat16(value) >> (cell % 2 ? 0 : 16);
    }
    return (vec) words;
#endif
}

/* The same for a row's cells from `p` on, times `scale`. Those past its end are zeros. */
INLINE vec pair_run(const float* row, int64_t p, int64_t depth, float scale) {
    if (p + 2 * LANES <= depth)
        return pair_neighbours(scale * load(row + p, LANES), scale * load(row + p + LANES, LANES));
    return pair_neighbours(scale * load(row + p, LANES_AT(p, depth)),
                           scale *
                               load(row + lesser(p + LANES, depth), LANES_AT(p + LANES, depth)));
}

/* Rounds each lane of `low` and `high` into the halves of that lane. */
INLINE vec pair_lanes(vec low, vec high) {
    const vec halves = pair_neighbours(low, high);
#if X86_BYTES
    const ivec order = lane_numbers() | (lane_numbers() + LANES) << 16;
    return (vec) _mm512_permutexvar_epi16((__m512i) order, (__m512i) halves);
#else
    uvec words;
    for (int lane = 0; lane < LANES; lane++) {
        const uvec from = (uvec) halves >> 16 * (lane % 2);
        words[lane] = (from[lane / 2] & 0xffff) | from[(lane + LANES) / 2] << 16;
    }
    return (vec) words;
#endif
}

/* sums + the products of the upper halves + those of the lower. */
INLINE vec dot_pairs(vec a, vec b, vec sums) {
#if X86_BYTES
    return _mm512_dpbf16_ps(sums, (__m512bh) a, (__m512bh) b);
#else
    const vec upper = (vec) ((uvec) a & 0xffff0000) * (vec) ((uvec) b & 0xffff0000);
    return sums + upper + (vec) ((uvec) a << 16) * (vec) ((uvec) b << 16);
#endif
}
