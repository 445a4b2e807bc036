#include "Gemm/Packed.h"
#include "Kernels/Vector.h"
#include "Functions/Creation.h"
#include "Unrolled.h"

/* One token's row of each matrix. */
typedef struct {
    const void* input; /* its projection, which is in `gates` if a gradient will follow */
    void *gates, *hidden, *kept, *previous, *h, *c, *y;
} Token;

#define KERNEL_TEXT "Functions/Sequence/Recurrent.inc"
#include "Kernels/Stamp.inc"

KERNEL_TABLE(advance);
KERNEL_TABLE(retreat);

static void* row_in(const Unrolled* u, const void* matrix, int64_t row, int64_t width) {
    return cell_at(matrix, u->dtype, row * width);
}

static int weight_input(int64_t d, int which) {
    return 1 + d * WEIGHTS_EACH + which;
}

static Matrix weight(const Unrolled* u, int64_t d, int which) {
    const Tensor* tensor = u->call->inputs[weight_input(d, which)];
    return row_major(tensor->data, row_width(&tensor->shape));
}

/* What only a gradient would read goes over the state's projection, or to one spare row. */
static Token find_token(const Unrolled* u, int64_t d, int64_t row, int64_t rank, const Tensor* y) {
    const Direction* own = &u->direction[d];
    const bool saves = !u->call->forward_only;
    void* hidden = row_in(u, own->hidden, saves && u->cell == CELL_GRU ? row : rank, u->gate_width);
    void* input = row_in(u, own->gates, saves ? row : own->copies[row], u->gate_width);
    return (Token){.input = input,
                   .gates = saves ? input : hidden,
                   .hidden = hidden,
                   .kept =
                       row_in(u, own->kept, saves && u->cell == CELL_LSTM ? row : 0, 2 * u->units),
                   .previous = row_in(u, own->previous, row, u->units),
                   .h = row_in(u, own->states[0], rank, u->units),
                   .c = row_in(u, own->states[1], rank, u->units),
                   .y = row_in(u, y->data, own->tokens[row] * u->directions + d, u->units)};
}

/* Moves one state between the caller's order and rank order. A NULL source is zeros. */
static void load_state(const Unrolled* u, int64_t d, int which, const Tensor* source) {
    for (int64_t rank = 0; rank < u->sequences; rank++) {
        void* own = row_in(u, u->direction[d].states[which], rank, u->units);
        if (source)
            emit_cells(u->dtype, own, row_at(source, d * u->sequences + u->ranking.order[rank]),
                       u->units, false);
        else
            fill_strip(u->dtype, own, 0, u->units);
    }
}

static void store_state(const Unrolled* u, int64_t d, int which, const Tensor* target,
                        bool accumulate) {
    for (int64_t rank = 0; target && rank < u->sequences; rank++)
        emit_cells(u->dtype, row_at(target, d * u->sequences + u->ranking.order[rank]),
                   row_in(u, u->direction[d].states[which], rank, u->units), u->units, accumulate);
}

/* Gathers the distinct inputs at the top of `x`, and counts them. A row is hashed by its first
 * bytes. A collision only lets a copy pass as distinct. */
static int64_t gather_distinct(const Unrolled* u, const Direction* own) {
    const int64_t bytes = u->features * cell_size(u->dtype), slots = u->tokens * SLOTS_A_TOKEN;
    int64_t count = 0;
    memset(own->slots, -1, slots * sizeof(int64_t));
    for (int64_t row = 0; row < u->tokens; row++) {
        const void* input = row_at(u->call->inputs[0], own->tokens[row]);
        uint64_t key = 0;
        memcpy(&key, input, lesser(bytes, sizeof key));
        int64_t* slot = &own->slots[(key * 0x9E3779B97F4A7C15u >> 32) % slots];
        if (*slot < 0 || memcmp(row_in(u, own->x, *slot, u->features), input, bytes) != 0) {
            *slot = count++;
            memcpy(row_in(u, own->x, *slot, u->features), input, bytes);
        }
        own->copies[row] = *slot;
    }
    return count;
}

/* Gives each row its copy of a distinct one, which is never a later row: so it works in place. */
static void spread(const Unrolled* u, const Direction* own, void* matrix, int64_t width) {
    for (int64_t row = u->tokens - 1; row >= 0 && own->copies[row] < row; row--)
        memcpy(row_in(u, matrix, row, width), row_in(u, matrix, own->copies[row], width),
               width * cell_size(u->dtype));
}

/* Text repeats its words: over half the embeddings of a batch are copies, and need no GEMM. */
static void project_input(const Unrolled* u, int64_t d) {
    const Direction* own = &u->direction[d];
    gemm_rounded(own->room,
                 (Gemm){.dtype = u->dtype,
                        .m = gather_distinct(u, own),
                        .n = u->gate_width,
                        .k = u->features,
                        .a = row_major(own->x, u->features),
                        .b = transposed(weight(u, d, WEIGHT_IH)),
                        .c = own->gates,
                        .c_step = u->gate_width,
                        .packed = u->packs ? u->call->inputs[u->packs + 2 * d]->data : NULL,
                        .bias = weight(u, d, BIAS_IH).data});
    if (u->call->forward_only) return;
    spread(u, own, own->x, u->features);
    spread(u, own, own->gates, u->gate_width);
}

/* The recurrent matrix, either way round, for every step to multiply by. */
static Packed pack_recurrent(const Unrolled* u, int64_t d, Matrix b, int64_t k, int64_t n,
                             const Tensor* given) {
    Packed packed = plan_rounded(u->dtype, u->rounded, k, n);
    packed.cells = given ? given->data : u->direction[d].packed;
    if (!given) pack_whole(&packed, b);
    return packed;
}

static Gemm step_product(const Direction* own, const Packed* recurrent, const void* a, int64_t rows,
                         void* c) {
    Gemm job = product_by(recurrent, 0, recurrent->n);
    job.m = rows;
    job.a = prepare_rows(recurrent, row_major(a, recurrent->k), rows, own->room);
    job.c = c;
    job.c_step = recurrent->n;
    job.streamed = false;
    return job;
}

static void run_forward(const Unrolled* u, int64_t d) {
    const Call* call = u->call;
    const Direction* own = &u->direction[d];
    const Packed recurrent =
        pack_recurrent(u, d, transposed(weight(u, d, WEIGHT_HH)), u->units, u->gate_width,
                       u->packs && !u->rounded ? call->inputs[u->packs + 2 * d + 1] : NULL);
    for (int i = 0; i < u->states; i++)
        load_state(u, d, i, u->first_state ? call->inputs[u->first_state + i] : NULL);
    for (int64_t step = 0, row = 0, count; (count = u->ranking.running[step]) > 0;
         step++, row += count) {
        const Token first = find_token(u, d, row, 0, call->outputs[0]);
        if (!call->forward_only)
            memcpy(first.previous, first.h, count * u->units * cell_size(u->dtype));
        Gemm job = step_product(own, &recurrent, first.h, count, first.hidden);
        job.bias = weight(u, d, BIAS_HH).data;
        if (step == 0 && !u->first_state && !job.tile) job.k = 0; /* the state is zeros */
        gemm(&job);
        for (int64_t rank = 0; rank < count; rank++) {
            const Token token = find_token(u, d, row + rank, rank, call->outputs[0]);
            PICK(advance, u->dtype)(u->cell, u->units, &token);
        }
    }
    for (int i = 0; i < u->states; i++) store_state(u, d, i, call->outputs[1 + i], false);
}

/* The gradient of the state's projection, for each token. Outside a GRU it is that of the gates. */
static void* hidden_gradient(const Unrolled* u, int64_t d, int64_t row) {
    return row_in(u, u->cell == CELL_GRU ? u->direction[d].hidden : u->direction[d].gates, row,
                  u->gate_width);
}

static void run_backward(const Unrolled* u, int64_t d) {
    const Call* call = u->call;
    const Direction* own = &u->direction[d];
    const Packed recurrent =
        pack_recurrent(u, d, weight(u, d, WEIGHT_HH), u->gate_width, u->units, NULL);
    int64_t step = 0, row = u->tokens;
    while (u->ranking.running[step] > 0) step++;
    for (int i = 0; i < u->states; i++) load_state(u, d, i, call->backward[1 + i]);
    while (step-- > 0) {
        const int64_t count = u->ranking.running[step];
        row -= count;
        for (int64_t rank = 0; rank < count; rank++) {
            const Token token = find_token(u, d, row + rank, rank, call->backward[0]);
            PICK(retreat, u->dtype)(u->cell, u->units, &token);
        }
        if (step == 0 && !u->first_state) break;
        Gemm job = step_product(own, &recurrent, hidden_gradient(u, d, row), count, own->states[0]);
        job.accumulate = true;
        gemm(&job);
    }
    for (int i = 0; u->first_state && i < u->states; i++) {
        const Gradient* target = &call->gradients[u->first_state + i];
        store_state(u, d, i, target->tensor, accumulates(target));
    }
}

/* The gradients of one projection's weight and bias. Its first `skip` rows had zeros for input. */
static void weight_gradients(const Unrolled* u, int matrix, const void* g, const void* input,
                             int64_t width, int64_t skip) {
    const Gradient *weights = &u->call->gradients[matrix], *bias = weights + BIAS_IH - WEIGHT_IH;
    if (weights->mode)
        gemm_rounded(
            u->direction[(matrix - 1) / WEIGHTS_EACH].room,
            (Gemm){.dtype = u->dtype,
                   .m = u->gate_width,
                   .n = width,
                   .k = u->tokens - skip,
                   .a = transposed(row_major(row_in(u, g, skip, u->gate_width), u->gate_width)),
                   .b = row_major(row_in(u, input, skip, width), width),
                   .c = weights->tensor->data,
                   .c_step = width,
                   .accumulate = accumulates(weights)});
    if (bias->mode)
        sum_rows(u->dtype, g, u->gate_width, u->tokens, u->gate_width, bias->tensor->data,
                 accumulates(bias));
}

/* Leaves the input's gradient, in step order, where the input was saved. */
static void project_gradients(const Unrolled* u, int64_t d) {
    const Direction* own = &u->direction[d];
    weight_gradients(u, weight_input(d, WEIGHT_IH), own->gates, own->x, u->features, 0);
    weight_gradients(u, weight_input(d, WEIGHT_HH), hidden_gradient(u, d, 0), own->previous,
                     u->units, u->first_state ? 0 : u->ranking.running[0]);
    if (u->call->gradients->mode)
        gemm_rounded(own->room, (Gemm){.dtype = u->dtype,
                                       .m = u->tokens,
                                       .n = u->features,
                                       .k = u->gate_width,
                                       .a = row_major(own->gates, u->gate_width),
                                       .b = weight(u, d, WEIGHT_IH),
                                       .c = own->x,
                                       .c_step = u->features});
}

typedef void (*Phase)(const Unrolled* u, int64_t d);

typedef struct {
    const Unrolled* u;
    Phase before, steps, after;
} Phases;

static void run_direction(const void* context, int64_t d) {
    const Phases* phases = context;
    if (phases->before) phases->before(phases->u, d);
    phases->steps(phases->u, d);
    if (phases->after) phases->after(phases->u, d);
}

/* The directions step side by side. With a thread each, their big GEMMs stay on that thread and in
 * its cache; with more threads, those run apart, on all of them. The results are the same. */
static void run_phases(Phases phases) {
    const Unrolled* u = phases.u;
    const double cycles =
        (u->tokens + 8.) * u->directions * u->gate_width * (u->units + u->features) / 12;
    if (get_num_threads() <= u->directions) {
        parallel_for(u->directions, cycles, run_direction, &phases);
        return;
    }
    for (int d = 0; phases.before && d < u->directions; d++) phases.before(u, d);
    parallel_for(u->directions, cycles, run_direction, &(Phases){.u = u, .steps = phases.steps});
    for (int d = 0; phases.after && d < u->directions; d++) phases.after(u, d);
}

static Status forward(const void* function, const Call* call) {
    const Unrolled u = unroll(function, call);
    TRY(rank_sequences(&u));
    run_phases((Phases){.u = &u, .before = project_input, .steps = run_forward, .after = NULL});
    return STATUS_OK;
}

static Status gradient(const void* function, const Call* call) {
    const Unrolled u = unroll(function, call);
    run_phases(
        (Phases){.u = &u, .before = NULL, .steps = run_backward, .after = project_gradients});
    for (int d = 0; call->gradients->mode && d < u.directions; d++)
        for (int64_t row = 0; row < u.tokens; row++)
            emit_cells(u.dtype, row_at(call->gradients->tensor, u.direction[d].tokens[row]),
                       row_in(&u, u.direction[d].x, row, u.features), u.features,
                       d > 0 || accumulates(call->gradients));
    for (int i = u.packs; u.packs && i < call->input_count; i++) summable_gradient(call, i);
    return STATUS_OK;
}

static int output_count(const void* function) {
    return ((const Recurrent*) function)->settings.cell == CELL_LSTM ? 3 : 2;
}

#define LAYER(title)                                                                               \
    {.name = title,                                                                                \
     .min_inputs = 1 + WEIGHTS_EACH,                                                               \
     .max_inputs = 16,                                                                             \
     .types = TYPES_MIXED,                                                                         \
     .shape = recurrent_shape,                                                                     \
     .forward = forward,                                                                           \
     .gradient = gradient,                                                                         \
     .output_count = output_count}
static const Operation LAYERS[] = {LAYER("RNN"), LAYER("RNN"), LAYER("GRU"), LAYER("LSTM")};

static Function* create(Recurrent_settings settings, bool rounded) {
    if ((unsigned) settings.cell > CELL_LSTM) return REFUSE("unknown Cell %d", (int) settings.cell);
    return CREATE(Recurrent, &LAYERS[settings.cell], .settings = settings, .rounded = rounded);
}

Function* create_recurrent(Recurrent_settings settings) {
    return create(settings, false);
}

Function* sp_create_rounded_recurrent(Recurrent_settings settings) {
    return create(settings, true);
}
