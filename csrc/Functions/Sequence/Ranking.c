#include "Ranking.h"

Ranking carve_ranking(Carver* saved, Carver* scratch, int64_t tokens, int64_t sequences) {
    Ranking ranking = {.tokens = tokens, .sequences = sequences};
    ranking.starts = carve(saved, add_sizes(sequences, 1), sizeof(int64_t));
    ranking.order = carve(saved, sequences, sizeof(int64_t));
    ranking.running = carve(saved, add_sizes(tokens, 1), sizeof(int64_t));
    ranking.cursors = carve(scratch, add_sizes(tokens, 1), sizeof(int64_t));
    return ranking;
}

Status rank_by_length(const Ranking* ranking, const Tensor* lengths) {
    int64_t* starts = ranking->starts;
    int64_t* running = ranking->running;
    if (lengths) {
        TRY(sequence_offsets(lengths, ranking->tokens, starts));
    } else {
        starts[0] = 0;
        starts[1] = ranking->tokens;
    }

    /* A counting sort: the sequences of length n follow the running[n] that are longer. */
    memset(running, 0, (ranking->tokens + 1) * sizeof *running);
    for (int64_t s = 0; s < ranking->sequences; s++)
        for (int64_t step = 0; step < starts[s + 1] - starts[s]; step++) running[step]++;
    memcpy(ranking->cursors, running, (ranking->tokens + 1) * sizeof *running);
    for (int64_t s = 0; s < ranking->sequences; s++)
        ranking->order[ranking->cursors[starts[s + 1] - starts[s]]++] = s;
    return STATUS_OK;
}
