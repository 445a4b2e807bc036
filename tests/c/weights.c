/* The weight store: packed copies that programs share, and parameters that are kept only so. */
#include "Graph/WeightStore.h"
#include "check.h"

typedef struct {
    Parameters_ptr parameters;
    Function* function;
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
    const Computational_node_ptr y = add_edge(graph, s->function, inputs, 2);
    Program_ptr program =
        compile_program(graph, &(Program_options){.outputs = &y, .output_count = 1});
    free_computational_graph(graph);
    return program;
}

/* Whether it got as far as a result. */
static bool serve(Served* s) {
    *s = (Served){.parameters = create_parameters(0),
                  .function =
                      sp_create_projection((sp_Projection_settings){.depth = 3}, 1, &(int64_t){4}),
                  .x = create_tensor(&PART, ONES)};
    return s->parameters && s->function && s->x &&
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
    free_function(s->function);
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

enum { TABLE_ROWS = 1 << 15, TABLE_WIDTH = 33 };

/* A table whose last row alone is written, and whether it got as far as looking that up. */
static bool serve_table(Served* s, sp_Precision precision, const float* row) {
    const Shape table = {.dtype = DTYPE_FLOAT32, .rank = 2, .size = {TABLE_ROWS, TABLE_WIDTH}};
    const Shape pair = {.dtype = DTYPE_INT64, .rank = 1, .size = {2}};
    *s = (Served){.parameters = create_parameters(0),
                  .function = create_take(),
                  .x = create_tensor(&pair, (int64_t[]){0, TABLE_ROWS - 1})};
    if (!s->parameters || !s->x || sp_declare_parameter(s->parameters, &table, true)) return false;
    Computational_graph_ptr graph = create_computational_graph(s->parameters);
    const Computational_node_ptr inputs[] = {use_parameter(graph, 0), add_input(graph, "x", &pair)};
    const Computational_node_ptr y = add_edge(graph, s->function, inputs, 2);
    if (y && !sp_reduce_tables(graph, precision))
        s->programs[0] =
            compile_program(graph, &(Program_options){.outputs = &y, .output_count = 1});
    free_computational_graph(graph);
    return s->programs[0] && !sp_serve_rows(s->parameters, 0, TABLE_ROWS - 1, 1, row) &&
           !run_program(s->programs[0], &s->x, NULL, &s->y, NULL);
}

TEST(a_served_table_is_never_held_whole_and_survives_each_failed_allocation) {
    float row[TABLE_WIDTH];
    for (int i = 0; i < TABLE_WIDTH; i++) row[i] = draw();
    for (sp_Precision precision = SP_PRECISION_INT8; precision <= SP_PRECISION_FLOAT16; precision++)
        for (int failing = 1, done = false; !done; failing++) {
            Served s;
            failing_allocation = allocations + failing;
            done = serve_table(&s, precision, row);
            CHECK(done == (allocations < failing_allocation));
            failing_allocation = 0;
            if (done) CHECK(!s.parameters->entries.items[0]->cells);
            for (int i = 0; done && i < TABLE_WIDTH; i++)
                CHECK(cell(s.y, i) == 0 && near(cell(s.y, TABLE_WIDTH + i), row[i], 0.004));
            free_served(&s);
            CHECK(live_allocations == 0);
        }
}
