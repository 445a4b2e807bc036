/* The best path through a CRF. */
#include "Functions/Crf.h"

#include "Kernels/Vector.h"
#include "Functions/Structure/Lines.h"
#include "Functions/Traversal.h"
#include "Constraints.h"
#include "CrfInputs.h"

enum { MAX_CONSTRAINED_LABELS = 1 << 16 };

typedef struct {
    Function function;
    Constraints constraints; /* all zeros if there are none */
} Decode;

typedef struct {
    Dtype dtype;
    Constraints constraints;
    const void *scores, *transitions, *start, *end; /* the last three may be NULL */
    int64_t* path;

    int64_t* offsets;
    void* totals;            /* (tokens, labels) */
    void* block;             /* (feeders, open labels) */
    void *floors, *ceilings; /* the least and the most in each row of that */
    void* best;              /* (sequences, room) */
    int32_t* contenders;     /* likewise */
    int64_t room, bytes;
} Search;

#define KERNEL_TEXT "Functions/Sequence/Viterbi.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(gather_block);
KERNEL_TABLE(search_sequence);

static Search lay_out(const Decode* self, const Shape* scores, int64_t sequences, bool weighted,
                      void* scratch) {
    const int64_t labels = scores->size[1];
    const int64_t cell = cell_size(scores->dtype);
    Carver carver = {.block = scratch};
    Search search = {.dtype = scores->dtype, .constraints = self->constraints};
    if (!self->constraints.follows) search.constraints = no_constraints(&carver, labels);
    search.offsets = carve(&carver, add_sizes(sequences, 1), sizeof(int64_t));
    search.totals = carve(&carver, shape_cells(scores), cell);
    if (weighted) {
        const int64_t feeders = search.constraints.feeder_count;
        search.room = align_bytes(labels);
        search.block = carve(&carver, multiply_sizes(feeders, search.constraints.open_count), cell);
        search.floors = carve(&carver, feeders, cell);
        search.ceilings = carve(&carver, feeders, cell);
        search.best = carve(&carver, multiply_sizes(sequences, search.room), cell);
        search.contenders = carve(&carver, multiply_sizes(sequences, search.room), sizeof(int32_t));
    }
    search.bytes = carver.used;
    return search;
}

static Status shape(const void* function, Signature* signature) {
    const Decode* self = function;
    TRY(expect_crf(signature));
    int64_t labels = signature->inputs[SCORES].size[1];
    REQUIRE(!self->constraints.follows || match_size(signature, &labels, self->constraints.labels),
            "the scores must have a column for each of the %" PRId64 " labels in `allowed`",
            self->constraints.labels);
    signature->outputs->dtype = DTYPE_INT64;
    signature->outputs->rank = 1;
    signature->no_gradient = true;
    signature->scratch =
        lay_out(self, &signature->inputs[SCORES], signature->inputs[LENGTHS].size[0],
                signature->input_count > TRANSITIONS, NULL)
            .bytes;
    return STATUS_OK;
}

/* Writes the best label of each token, and says whether the constraints allow that path. */
static bool take_greedily(const Search* search, int64_t sequence) {
    const int64_t labels = search->constraints.labels;
    int64_t before = labels;
    bool allowed = true;
    for (int64_t token = search->offsets[sequence]; token < search->offsets[sequence + 1];
         token++) {
        const void* scores = cell_at(search->scores, search->dtype, token * labels);
        const int64_t label = first_largest(search->dtype, scores, labels);
        allowed &= may_follow(&search->constraints, before, label);
        search->path[token] = label;
        before = label;
    }
    return allowed && may_follow(&search->constraints, before, labels);
}

static void decode_sequences(const void* context, int64_t first, int64_t count) {
    const Search* search = context;
    for (int64_t sequence = first; sequence < first + count; sequence++) {
        if (search->offsets[sequence] == search->offsets[sequence + 1]) continue;
        if (!search->transitions && take_greedily(search, sequence)) continue;
        if (!PICK(search_sequence, search->dtype)(search, sequence))
            take_greedily(search, sequence);
    }
}

static Status forward(const void* function, const Call* call) {
    const Shape* scores = &call->inputs[SCORES]->shape;
    const int64_t sequences = call->inputs[LENGTHS]->shape.size[0];
    const bool weighted = call->input_count > TRANSITIONS;
    Search search = lay_out(function, scores, sequences, weighted, call->scratch);
    TRY(sequence_offsets(call->inputs[LENGTHS], scores->size[0], search.offsets));
    search.scores = call->inputs[SCORES]->data;
    search.path = call->outputs[0]->data;
    if (weighted) {
        search.transitions = call->inputs[TRANSITIONS]->data;
        search.start = call->inputs[START]->data;
        search.end = call->inputs[END]->data;
        PICK(gather_block, search.dtype)(&search);
    }
    const double labels = scores->size[1];
    const double cycles_a_token = 40 + labels * (weighted ? 8 + labels / 16 : 0.3);
    parallel_ranges(sequences, cycles_a_token * scores->size[0] / greater(sequences, 1),
                    decode_sequences, &search);
    return STATUS_OK;
}

static const Operation DECODE = {
    .name = "CrfDecode",
    .min_inputs = TRANSITIONS,
    .max_inputs = CRF_INPUTS,
    .types = TYPES_MIXED,
    .shape = shape,
    .forward = forward,
};

Function* sp_create_crf_decode(int64_t labels, const bool* allowed) {
    if (allowed && (labels < 1 || labels > MAX_CONSTRAINED_LABELS))
        return REFUSE("CrfDecode: expected 1 to %d labels, got %" PRId64, MAX_CONSTRAINED_LABELS,
                      labels);
    Carver measure = {0};
    if (allowed) sort_constraints(&measure, labels, allowed);
    Decode* self =
        copy_function(&(Decode){.function = BUILT_IN(&DECODE)}, sizeof(Decode), measure.used);
    if (self && allowed)
        self->constraints =
            sort_constraints(&(Carver){.block = (char*) (self + 1)}, labels, allowed);
    return (Function*) self;
}
