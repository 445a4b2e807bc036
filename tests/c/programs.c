#include "check.h"

#include <pthread.h>

typedef Computational_node_ptr Node;

static Tensor_ptr copy_input(UNUSED const void* function, const Tensor* x) {
    return duplicate_tensor(x);
}

static Tensor_ptr copy_backward(UNUSED const void* function, UNUSED const Tensor* y,
                                const Tensor* g) {
    return duplicate_tensor(g);
}

static const Function IDENTITY = {
    .calculate = copy_input, .derivative = copy_backward, .operation = NULL};
static const Optimizer_settings ADAM = {.method = METHOD_ADAM,
                                        .lr = 0.01,
                                        .beta1 = 0.9,
                                        .beta2 = 0.99,
                                        .eps = 1e-8,
                                        .max_grad_norm = 1};
enum { TOKENS = 60, WIDTH = 96 };

/* A model that touches every part of the executor. Any of its pieces may be missing. */
typedef struct {
    Function *take, *pack, *matmul, *tanh, *loss;
    Tensor_ptr table, weights, ids;
    Program_ptr program;
    Optimizer_ptr optimizer;
} Model;

static Model build_model(bool own_function) {
    Model m = {
        .take = create_take(),
        .pack = create_pack(false, false),
        .matmul = create_matmul((Matmul_settings){0}),
        .tanh = create_tanh(),
        .loss = create_cross_entropy(-1),
        .table = random_tensor((Shape){.dtype = DTYPE_FLOAT32, .rank = 2, .size = {5, WIDTH}}),
        .weights = random_tensor(
            (Shape){.dtype = DTYPE_FLOAT32, .rank = 2, .size = {WIDTH + 1, 4 * WIDTH}}),
        .ids = create_tensor(&(Shape){.dtype = DTYPE_INT64, .rank = 1, .size = {TOKENS}}, NULL)};
    if (!m.table || !m.weights || !m.ids) return m;
    for (int i = 0; i < TOKENS; i++) ((int64_t*) m.ids->data)[i] = i % 4;
    Computational_graph_ptr g = create_computational_graph(NULL);
    const Node ids = add_input(g, "ids", &(Shape){.dtype = DTYPE_INT64, .rank = 1, .size = {-2}});
    const Node wrt[] = {add_parameter(g, m.table), add_parameter(g, m.weights)};
    Node x = add_edge(g, m.take, (Node[]){wrt[0], ids}, 2);
    x = add_sequence_function_edge(g, add_edge_with_hadamard(g, x, x, false),
                                   own_function ? &IDENTITY : m.tanh, true);
    x = add_edge(g, m.matmul, (Node[]){x, wrt[1], add_edge(g, m.pack, &wrt[1], 1)}, 3);
    x = concat_edges(
        g, (Node[]){x, add_edge(g, m.take, (Node[]){add_constant(g, m.table), ids}, 2)}, 2, 1);
    const Node loss = add_edge(g, m.loss, (Node[]){add_addition_edge(g, x, x, false), ids}, 2);
    m.program = compile_program(
        g, &(Program_options){
               .outputs = &loss, .output_count = 1, .wrt = wrt, .wrt_count = 2, .poison = true});
    if (m.program) m.optimizer = create_optimizer(graph_parameters(g));
    free_computational_graph(g);
    return m;
}

static void free_model(const Model* m) {
    free_program(m->program);
    free_optimizer(m->optimizer);
    free_function(m->take);
    free_function(m->pack);
    free_function(m->matmul);
    free_function(m->tanh);
    free_function(m->loss);
    free_tensor(m->table);
    free_tensor(m->weights);
    free_tensor(m->ids);
}

static Status step(const Model* m, float* loss) {
    const Shape shapes[] = {m->ids->shape, {.dtype = DTYPE_FLOAT32}, {.dtype = DTYPE_FLOAT32}};
    return step_optimizer(m->optimizer, &ADAM, m->program, shapes,
                          (void*[]){m->ids->data, loss, &(float){1}});
}

static Status evaluate(const Model* m, float* loss) {
    Tensor_ptr value = NULL, gradients[2] = {0};
    TRY(run_program(m->program, &m->ids, NULL, &value, gradients));
    *loss = cell(value, 0);
    free_tensor(value);
    free_tensor(gradients[0]);
    free_tensor(gradients[1]);
    return STATUS_OK;
}

TEST(training_lowers_the_loss_and_a_warm_step_allocates_nothing) {
    const Model m = build_model(false);
    float first = 0, last = 0;
    CHECK(!step(&m, &first));
    const long before = allocations;
    for (int i = 0; i < 12; i++) {
        m.ids->shape.size[0] = TOKENS - i % 2; /* smaller sizes need no more */
        CHECK(!step(&m, &last));
    }
    CHECK(allocations == before && last < first / 2);
    free_model(&m);
}

static bool use_everything(void) {
    const Model m = build_model(true);
    float loss;
    Tensor_ptr packed[2] = {0}, turned = NULL, normal = NULL, slope = NULL;
    Function* norm = create_layer_norm(0.1);
    const bool done = norm && m.tanh && m.optimizer && !evaluate(&m, &loss) && !step(&m, &loss) &&
                      !create_packed_tensors((Shape[]){m.table->shape, m.ids->shape}, 2, packed) &&
                      !copy_tensor(m.table, m.table) &&
                      (turned = permute_tensor(m.table, (int[]){1, 0})) &&
                      (normal = calculate_function(norm, turned)) &&
                      (slope = gradient_function(norm, turned, turned));
    free_tensor(packed[0]);
    free_tensor(packed[1]);
    free_tensor(turned);
    free_tensor(normal);
    free_tensor(slope);
    free_function(norm);
    free_model(&m);
    return done;
}

TEST(each_allocation_may_fail) {
    const long start = allocations;
    CHECK(use_everything());
    for (long count = allocations - start, i = 1; i <= count; i++) {
        failing_allocation = allocations + i;
        report_error(STATUS_OK, "nothing");
        CHECK(!use_everything() && last_status() != STATUS_OK && live_allocations == 0);
    }
    failing_allocation = 0;
}

TEST(a_step_that_fails_changes_nothing) {
    for (long i = 1, failed = true; failed; i++) {
        const Model m = build_model(false);
        float before = 0, after = 0;
        CHECK(!evaluate(&m, &before));
        failing_allocation = allocations + i;
        failed = step(&m, &after);
        failing_allocation = 0;
        CHECK(!evaluate(&m, &after) && (after == before) == (failed != 0));
        free_model(&m);
    }
}

typedef struct {
    const Model* model;
    bool steps;
    float loss;
} Worker;

static void* work(void* argument) {
    Worker* worker = argument;
    for (int i = 0; i < 5; i++)
        CHECK(!(worker->steps ? step : evaluate)(worker->model, &worker->loss));
    return NULL;
}

TEST(threads_share_a_program_even_while_one_trains) {
    const Model m = build_model(false);
    for (int training = 0; training < 2; training++) {
        pthread_t threads[4];
        Worker workers[4];
        float serial = 0;
        for (int i = 0; i < 4; i++) {
            workers[i] = (Worker){.model = &m, .steps = training && i < 2, .loss = 0};
            pthread_create(&threads[i], NULL, work, &workers[i]);
        }
        for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
        CHECK(!evaluate(&m, &serial));
        for (int i = 0; i < 4; i++)
            CHECK(training ? isfinite(workers[i].loss) : workers[i].loss == serial);
    }
    free_model(&m);
}

TEST(both_modes_and_several_outputs) {
    Tensor_ptr start = create_tensor(&(Shape){.dtype = DTYPE_FLOAT64, .rank = 2, .size = {1, 2}},
                                     (double[]){1, 3});
    Tensor_ptr values[2];
    Tensor_ptr dw = NULL;
    Mean_ptr mean = create_mean();
    Computational_graph_ptr g = create_computational_graph(NULL);
    const Node w = add_parameter(g, start);
    const Node outputs[] = {add_sequence_function_edge(g, w, mean, false),
                            add_sequence_function_edge(g, w, &IDENTITY, false)};
    for (int java = 0; java < 2; java++) {
        Program_ptr program = compile_program(
            g, &(Program_options){
                   .outputs = outputs, .output_count = 2, .wrt = &w, .wrt_count = 1, .java = java});
        CHECK(!run_program(program, NULL, (Tensor_ptr[]){start, NULL}, values, &dw));
        CHECK(cell(values[0], 0) == 2 && cell(values[1], 1) == 3);
        CHECK(cell(dw, 0) == (java ? 1.5 : 3) && cell(dw, 1) == (java ? 2.5 : 3));
        free_tensor(values[0]);
        free_tensor(values[1]);
        free_tensor(dw);
        free_program(program);
    }
    free_computational_graph(g);
    free_mean(mean);
    free_tensor(start);
}

TEST(mistakes_are_named) {
    Computational_graph_ptr g = create_computational_graph(NULL);
    Computational_graph_ptr other = create_computational_graph(NULL);
    const Node x =
        add_input(g, "x", &(Shape){.dtype = DTYPE_FLOAT32, .rank = 2, .size = {SIZE_UNKNOWN, 3}});
    const Node y = add_input(g, "y", &(Shape){.dtype = DTYPE_FLOAT32, .rank = 1, .size = {4}});
    CHECK(!add_bias_edge(g, add_addition_edge(g, x, y, true)) &&
          said("Add: the shapes do not broadcast; got (?, 3), (4,)"));
    CHECK(!add_bias_edge(other, x) && said("another graph"));
    Program_ptr program = compile_program(g, &(Program_options){.outputs = &x, .output_count = 1});
    Tensor_ptr wrong = random_tensor((Shape){.dtype = DTYPE_FLOAT32, .rank = 2, .size = {4, 64}}),
               result = wrong;
    CHECK(run_program(program, &wrong, NULL, &result, NULL) == STATUS_BAD_VALUE && !result);
    CHECK(said("input 'x': expected shape (4, 3), got (4, 64)"));
    free_tensor(wrong);
    free_program(program);
    free_computational_graph(g);
    free_computational_graph(other);
}
