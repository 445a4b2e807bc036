/* The weight store: packed copies that programs share, and parameters that are kept only so. */
#include "Graph/WeightStore.h"
#include "check.h"

typedef struct {
    Parameters_ptr parameters;
    Function* projection;
    Program_ptr programs[2];
    Tensor_ptr x, y;
} Served;

static const float ONES[] = {1, 1, 1, 1, 1, 1}, ROWS[] = {1, 2, 3, 4, 5, 6};
static const Shape PART = {.dtype = DTYPE_FLOAT32, .rank = 2, .size = {2, 3}};

static Program_ptr compile_projection(const Served* s) {
    Computational_graph_ptr graph = create_computational_graph(s->parameters);
    const Computational_node_ptr inputs[] = {
        add_input(graph, "x", &PART),
        sp_use_packed(graph, (int[]){0, 1}, 2, (sp_Packing){.transpose = true})};
    const Computational_node_ptr y = add_edge(graph, s->projection, inputs, 2);
    Program_ptr program =
        compile_program(graph, &(Program_options){.outputs = &y, .output_count = 1});
    free_computational_graph(graph);
    return program;
}

/* Whether it got as far as a result. */
static bool serve(Served* s) {
    *s = (Served){.parameters = create_parameters(0),
                  .projection =
                      sp_create_projection((sp_Projection_settings){.depth = 3}, 1, &(int64_t){4}),
                  .x = create_tensor(&PART, ONES)};
    return s->parameters && s->projection && s->x &&
           append_parameter(s->parameters, &PART, ONES, true) == 0 &&
           sp_declare_parameter(s->parameters, &PART, true) == 1 &&
           (s->programs[0] = compile_projection(s)) && (s->programs[1] = compile_projection(s)) &&
           !sp_write_rows(s->parameters, 1, 1, 1, ROWS) && !sp_keep_packed(s->parameters, 0) &&
           !sp_keep_packed(s->parameters, 1) &&
           !run_program(s->programs[1], &s->x, NULL, &s->y, NULL);
}

static void free_served(Served* s) {
    free_parameters(s->parameters);
    free_program(s->programs[0]);
    free_program(s->programs[1]);
    free_function(s->projection);
    free_tensor(s->x);
    free_tensor(s->y);
}

TEST(served_weights_are_held_once_and_come_back) {
    Served s;
    if (CHECK(serve(&s))) {
        const Packed_weight* packed = s.parameters->packed;
        Parameter* const* entries = s.parameters->entries.items;
        CHECK(packed && !packed->next && !entries[0]->cells && !entries[1]->cells);
        CHECK(cell(s.y, 0) == 3 && cell(s.y, 2) == 0 && cell(s.y, 3) == 6);
        float row[3];
        CHECK(!sp_read_rows(s.parameters, 1, 1, 1, row) && row[2] == 3 && !entries[1]->cells);
        CHECK(sp_read_rows(s.parameters, 1, 1, 2, row) && said("some of 2 rows"));

        /* A change of one part leaves the other as it was packed. */
        CHECK(!write_parameters(s.parameters, 1, (void*[]){(void*) ROWS}));
        free_tensor(s.y);
        CHECK(!run_program(s.programs[0], &s.x, NULL, &s.y, NULL));
        CHECK(cell(s.y, 1) == 15 && cell(s.y, 3) == 6 && !entries[1]->cells);
    }
    free_served(&s);
}

TEST(serving_survives_each_failed_allocation) {
    for (int failing = 1, done = false; !done; failing++) {
        Served s;
        failing_allocation = allocations + failing;
        done = serve(&s);
        CHECK(done == (allocations < failing_allocation));
        failing_allocation = 0;
        free_served(&s);
        CHECK(live_allocations == 0);
    }
}
