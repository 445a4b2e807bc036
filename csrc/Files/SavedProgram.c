#include "Records.h"

#include "Platform/System.h"

#include <errno.h>

struct sp_saved {
    Replay replay; /* once loaded, only its functions and inputs */
    Program_ptr program;
};

/* A block of rows at a time, and then at once into its packed form, if it has one. */
static Status load_parameter(const Replay* replay, int index) {
    const Saved_tensor* tensor = &replay->parameters.items[index];
    const Parameters_ptr parameters = graph_parameters(replay->graph);
    const int64_t bytes = shape_bytes(&tensor->shape);
    if (!bytes) return STATUS_OK;
    const int64_t rows = tensor->shape.rank ? tensor->shape.size[0] : 1;
    const int64_t row_bytes = bytes / rows;
    const int64_t step = lesser(divide_up(BLOCK_BYTES, row_bytes), rows);
    void* block = allocate(step, row_bytes);
    Status status = block ? STATUS_OK : STATUS_NO_MEMORY;
    for (int64_t row = 0; !status && row < rows; row += step) {
        const int64_t count = lesser(step, rows - row);
        status =
            read_source(replay->source, tensor->offset + row * row_bytes, count * row_bytes, block);
        if (!status) status = sp_serve_rows(parameters, index, row, count, block);
    }
    release(block);
    return status ? status : sp_keep_packed(parameters, index);
}

/* Compiling comes before the weights, so that the store knows which it needs only packed. */
static Status build(sp_Saved_ptr saved, const int64_t* index, const Source* source,
                    sp_Precision precision) {
    Replay* replay = &saved->replay;
    TRY(replay_records(replay, index, source, precision));
    TRY(sp_reduce_tables(replay->graph, precision));
    const Program_options options = {.outputs = replay->outputs.items,
                                     .output_count = replay->outputs.count};
    if (!(saved->program = compile_program(replay->graph, &options))) return last_status();
    REQUIRE(program_operand_count(saved->program) == replay->inputs.count + replay->outputs.count,
            "it has an input that no output depends on");
    for (int i = 0; source && i < replay->parameters.count; i++) TRY(load_parameter(replay, i));
    free_topology(replay);
    return STATUS_OK;
}

static sp_Saved_ptr create_saved(const int64_t* index, const Source* source,
                                 sp_Precision precision) {
    sp_Saved_ptr saved = allocate(1, sizeof *saved);
    if (saved && !build(saved, index, source, precision)) return saved;
    sp_free_saved(saved);
    return NULL;
}

static sp_Saved_ptr load(Source source, sp_Precision precision) {
    if (!sp_precision_kernel(precision)) return NULL;
    int64_t* index = NULL;
    sp_Saved_ptr saved =
        read_index(&source, &index) ? NULL : create_saved(index, &source, precision);
    release(index);
    return saved;
}

sp_Saved_ptr sp_load_program_from_memory(const void* bytes, int64_t size, sp_Precision precision) {
    if (!bytes || size < 0) return REFUSE("expected the bytes of a saved program");
    return load((Source){.bytes = bytes, .size = size}, precision);
}

sp_Saved_ptr sp_load_program_from_descriptor(int descriptor, sp_Precision precision) {
    return load((Source){.descriptor = descriptor}, precision);
}

sp_Saved_ptr sp_load_program(const char* path, sp_Precision precision) {
    if (!path) return REFUSE("expected a path, got NULL");
    const int descriptor = open_for_reading(path);
    if (descriptor < 0) return REFUSE("%.256s: %s", path, strerror(errno));
    sp_Saved_ptr saved = sp_load_program_from_descriptor(descriptor, precision);
    close_descriptor(descriptor);
    if (!saved) report_error(last_status(), "%.256s: %s", path, last_error());
    return saved;
}

Status sp_check_saved_index(const int64_t* words, int64_t count) {
    REQUIRE(words && count >= HEAD_WORDS && words[WORD_COUNT] == count,
            "expected an index that gives its own length");
    TRY(check_head(words));
    sp_Saved_ptr saved = create_saved(words, NULL, SP_PRECISION_FULL);
    if (!saved) return last_status();
    sp_free_saved(saved);
    return STATUS_OK;
}

void sp_free_saved(sp_Saved_ptr saved) {
    if (!saved) return;
    free_program(saved->program);
    free_replay(&saved->replay);
    release(saved);
}

Program_ptr sp_saved_program(sp_Saved_ptr saved) {
    return saved ? saved->program : NULL;
}

int sp_saved_input_count(sp_Saved_ptr saved) {
    return saved ? saved->replay.inputs.count : 0;
}

int sp_saved_output_count(sp_Saved_ptr saved) {
    return program_operand_count(sp_saved_program(saved)) - sp_saved_input_count(saved);
}

static const Saved_input* find_input(sp_Saved_ptr saved, int input) {
    if (!saved) return NULL;
    if (input < 0 || input >= sp_saved_input_count(saved))
        return REFUSE("there is no input %d", input);
    return &saved->replay.inputs.items[input];
}

const char* sp_saved_input_name(sp_Saved_ptr saved, int input) {
    const Saved_input* found = find_input(saved, input);
    return found ? found->name : NULL;
}

const Shape* sp_saved_input_shape(sp_Saved_ptr saved, int input) {
    const Saved_input* found = find_input(saved, input);
    return found ? &found->shape : NULL;
}
