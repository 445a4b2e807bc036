/* Scan and cached attention: each lays out memory of its own, which the sanitizers watch here. */
#include "check.h"

static Shape matrix(Dtype dtype, int64_t rows, int64_t columns) {
    return (Shape){.dtype = dtype, .rank = 2, .size = {rows, columns}};
}

/* Of h, x, w and lengths, with the step h = tanh(h·w + x) and y = h·h. */
typedef struct {
    Function *pack, *matmul, *add, *tanh, *multiply, *scan;
} Rnn;

static Rnn create_rnn(bool reverse) {
    Rnn r = {.pack = create_pack(false, false),
             .matmul = create_matmul((Matmul_settings){0}),
             .add = create_arithmetic(COMBINE_ADD),
             .tanh = create_tanh(),
             .multiply = create_arithmetic(COMBINE_MULTIPLY)};
    const sp_Step_edge edges[] = {{.function = r.pack, .input_count = 1, .when = SP_ONCE},
                                  {.function = r.matmul, .input_count = 3},
                                  {.function = r.add, .input_count = 2},
                                  {.function = r.tanh, .input_count = 1},
                                  {.function = r.multiply, .input_count = 2}};
    const sp_Scan_settings settings = {.carries = 1,
                                       .xs = 1,
                                       .captured = 1,
                                       .ys = 1,
                                       .edge_count = COUNT(edges),
                                       .has_lengths = true,
                                       .reverse = reverse};
    r.scan = sp_create_scan(settings, edges, (int[]){2, 0, 2, 3, 4, 1, 5, 6, 6}, (int[]){6, 7});
    return r;
}

static void free_rnn(const Rnn* r) {
    Function* all[] = {r->scan, r->pack, r->matmul, r->add, r->tanh, r->multiply};
    for (int i = 0; i < COUNT(all); i++) free_function(all[i]);
}

static double dot(const Tensor* a, const Tensor* b) {
    double sum = 0;
    for (int64_t i = 0; i < shape_cells(&a->shape); i++) sum += cell(a, i) * cell(b, i);
    return sum;
}

TEST(a_scan_has_the_slope_of_its_values) {
    enum { WIDTH = 5, TOKENS = 9, INPUTS = 4, OUTPUTS = 2, SEEDS = INPUTS + OUTPUTS };
    const Shape h = matrix(DTYPE_FLOAT64, 4, WIDTH);
    const Shape x = matrix(DTYPE_FLOAT64, TOKENS, WIDTH);
    const Shape w = matrix(DTYPE_FLOAT64, WIDTH, WIDTH);
    const Shape lengths = {.dtype = DTYPE_INT64, .rank = 1, .size = {4}};
    const Shape shapes[] = {h, x, w, lengths, h, x, h, x, h, x, w};
    for (int reverse = 0; reverse < 2; reverse++) {
        const Rnn rnn = create_rnn(reverse);
        Tensor_ptr tensors[COUNT(shapes)];
        void* buffers[COUNT(shapes) + 1] = {0};
        for (int i = 0; i < COUNT(shapes); i++) {
            tensors[i] = i == 3 ? create_tensor(&lengths, (int64_t[]){2, 0, 6, 1})
                                : random_tensor(shapes[i]);
            buffers[i] = tensors[i]->data;
        }
        void* without_outputs[COUNT(buffers)];
        memcpy(without_outputs, buffers, sizeof buffers);
        without_outputs[INPUTS] = without_outputs[INPUTS + 1] = NULL;
        CHECK(!gradient_into(rnn.scan, INPUTS, shapes, without_outputs, false));
        for (int input = 0; input < 3; input++) {
            for (int64_t i = 0; i < shape_cells(&shapes[input]); i++) {
                double* moved = (double*) buffers[input] + i;
                const double kept = *moved;
                double slope = 0;
                for (int sign = -1; sign <= 1; sign += 2) {
                    *moved = kept + sign * 1e-6;
                    CHECK(!calculate_into(rnn.scan, INPUTS, shapes, buffers));
                    for (int o = 0; o < OUTPUTS; o++)
                        slope += sign * dot(tensors[INPUTS + o], tensors[SEEDS + o]) / 2e-6;
                }
                *moved = kept;
                CHECK(near(cell(tensors[SEEDS + OUTPUTS + input], i), slope, 1e-7));
            }
        }
        for (int i = 0; i < COUNT(shapes); i++) free_tensor(tensors[i]);
        free_rnn(&rnn);
    }
}

TEST(a_scan_refuses_bad_wiring) {
    Function* tanh = create_tanh();
    const sp_Scan_settings settings = {.carries = 1, .xs = 1, .edge_count = 1};
    const sp_Step_edge edge = {.function = tanh, .input_count = 1};
    const sp_Step_edge once = {.function = tanh, .input_count = 1, .when = SP_ONCE};
    CHECK(!sp_create_scan(settings, &edge, (int[]){2}, (int[]){2}) && said("from 0 to 1, got 2"));
    CHECK(!sp_create_scan(settings, &edge, (int[]){0}, (int[]){3}) && said("no value 3"));
    CHECK(!sp_create_scan(settings, &once, (int[]){0}, (int[]){2}) && said("edge 0"));
    CHECK(!sp_create_scan(settings, NULL, NULL, (int[]){0}));
    free_function(tanh);
}

enum { HEADS = 4, KV_HEADS = 2, TOKENS = 70 };

/* Runs tokens `first` to `end` - 1 of q, k and v into those rows of y. */
static Status attend(sp_State_ptr state, const Function* attention, Tensor_ptr* qkvy, int64_t first,
                     int64_t end) {
    Shape shapes[4];
    void* buffers[4];
    for (int i = 0; i < 4; i++) {
        const Shape* whole = &qkvy[i]->shape;
        shapes[i] = matrix(whole->dtype, end - first, whole->size[1]);
        buffers[i] = cell_at(qkvy[i]->data, whole->dtype, first * whole->size[1]);
    }
    TRY(sp_begin_piece(state));
    const Status status = calculate_into(attention, 3, shapes, buffers);
    sp_end_piece(state, status == STATUS_OK);
    return status;
}

static double attended(Tensor_ptr* qkv, int64_t width, int64_t token, int64_t column) {
    const int64_t head = column / width;
    const int64_t shared = head / (HEADS / KV_HEADS);
    double total = 0;
    double sum = 0;
    for (int64_t key = 0; key <= token; key++) {
        const int64_t at = (key * KV_HEADS + shared) * width;
        double score = 0;
        for (int64_t i = 0; i < width; i++)
            score += cell(qkv[0], (token * HEADS + head) * width + i) * cell(qkv[1], at + i);
        const double weight = exp(score / sqrt(width));
        total += weight;
        sum += weight * cell(qkv[2], at + column % width);
    }
    return sum / total;
}

/* The first piece goes to one state and the rest to its copy, with each allocation failing in turn.
 */
static void run_in_pieces(const Function* attention, Tensor_ptr* qkvy) {
    sp_State_ptr state = sp_create_state();
    sp_State_ptr copy = NULL;
    for (int n = 1; sp_state_length(state) == 0; n++) {
        failing_allocation = allocations + n;
        CHECK(!attend(state, attention, qkvy, 0, 63) || sp_state_length(state) == 0);
    }
    for (int n = 1; !copy; n++) {
        failing_allocation = allocations + n;
        copy = sp_copy_state(state);
    }
    failing_allocation = 0;
    sp_free_state(state);
    CHECK(!attend(copy, attention, qkvy, 63, 64) && !attend(copy, attention, qkvy, 64, TOKENS));
    CHECK(sp_state_length(copy) == TOKENS);
    sp_free_state(copy);
}

TEST(cached_attention_follows_the_formula) {
    Function* attention = sp_create_cached_attention(HEADS, KV_HEADS, true);
    for (Dtype dtype = DTYPE_FLOAT32; dtype <= DTYPE_FLOAT64; dtype++) {
        for (int64_t width = 3; width < 70; width += 32) {
            Tensor_ptr qkvy[4];
            for (int i = 0; i < 4; i++)
                qkvy[i] = random_tensor(matrix(dtype, TOKENS, (i % 3 ? KV_HEADS : HEADS) * width));
            run_in_pieces(attention, qkvy);
            for (int64_t i = 0; i < TOKENS * HEADS * width; i += 61)
                CHECK(near(cell(qkvy[3], i),
                           attended(qkvy, width, i / (HEADS * width), i % (HEADS * width)),
                           rounding(dtype)));
            for (int i = 0; i < 4; i++) free_tensor(qkvy[i]);
        }
    }
    free_function(attention);
}

TEST(cached_functions_need_a_state) {
    Function* positions = sp_create_cached_positions();
    Tensor_ptr x = random_tensor(matrix(DTYPE_FLOAT32, 2, 1));
    CHECK(!calculate_function(positions, x) && said("state"));
    free_tensor(x);
    free_function(positions);
}
