#include "Records.h"

#include "Registry.h"

static Status keep_node(Replay* replay, Computational_node_ptr node) {
    if (!node) return last_status();
    TRY(expect_range(replay->nodes.count + 1, 1, SP_MAX_SAVED_NODES, "the nodes"));
    return APPEND(replay->nodes, node);
}

static Status find_node(const Replay* replay, int64_t number, Computational_node_ptr* node) {
    TRY(expect_range(number, 0, replay->nodes.count - 1, "a node's number"));
    *node = replay->nodes.items[number];
    return STATUS_OK;
}

static Status read_node(Replay* replay, Computational_node_ptr* node) {
    Field number;
    TRY(read_fields(&replay->reader, "l", &number));
    return find_node(replay, number.whole, node);
}

/* Together, the tensors may claim no more bytes than the file has for them. */
static Status read_tensor(Replay* replay, Saved_tensor* tensor) {
    Field offset;
    TRY(read_shape(&replay->reader, &tensor->shape));
    TRY(read_fields(&replay->reader, "l", &offset));
    int64_t cells = 1;
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        TRY(expect_range(tensor->shape.size[axis], 0, INT64_MAX, "a tensor's size"));
        cells *= greater(tensor->shape.size[axis], 1);
    }
    const int64_t bytes = shape_bytes(&tensor->shape);
    if (!bytes) TRY(expect_range(cells, 1, SP_MAX_EMPTY_CELLS, "an empty tensor's other sizes"));
    replay->tensor_bytes += bytes;
    TRY(expect_range(replay->tensor_bytes, 0, replay->extent - replay->first_cell,
                     "the bytes of the tensors"));
    tensor->offset = offset.whole;
    return expect_range(offset.whole, replay->first_cell, replay->extent - bytes, "an offset");
}

static Status replay_function(Replay* replay) {
    return read_function(&replay->reader);
}

static Status replay_input(Replay* replay) {
    Field name;
    Shape shape;
    TRY(read_fields(&replay->reader, "t", &name));
    TRY(read_shape(&replay->reader, &shape));
    TRY(keep_node(replay, add_input(replay->graph, name.bytes, &shape)));
    TRY(APPEND(replay->inputs, (Saved_input){.shape = shape}));
    Saved_input* input = &replay->inputs.items[replay->inputs.count - 1];
    if (!(input->name = allocate(name.whole + 1, 1))) return STATUS_NO_MEMORY;
    memcpy(input->name, name.bytes, name.whole);
    return STATUS_OK;
}

static Status replay_parameter(Replay* replay) {
    Saved_tensor tensor = {0};
    TRY(read_tensor(replay, &tensor));
    TRY(expect_range(replay->parameters.count + 1, 1, SP_MAX_SAVED_PARAMETERS, "the parameters"));
    const int index = sp_declare_parameter(graph_parameters(replay->graph), &tensor.shape, false);
    if (index < 0) return last_status();
    TRY(APPEND(replay->parameters, tensor));
    return keep_node(replay, use_parameter(replay->graph, index));
}

static Status replay_constant(Replay* replay) {
    Saved_tensor tensor = {0};
    TRY(read_tensor(replay, &tensor));
    Tensor_ptr value = create_tensor(&tensor.shape, NULL);
    if (!value) return last_status();
    Status status = STATUS_OK;
    if (replay->source)
        status =
            read_source(replay->source, tensor.offset, shape_bytes(&tensor.shape), value->data);
    if (!status) status = keep_node(replay, add_constant(replay->graph, value));
    free_tensor(value);
    return status;
}

static Status replay_packed(Replay* replay) {
    Field f[4];
    TRY(read_fields(&replay->reader, "1bbp", f));
    const int64_t count = f[0].whole;
    replay->packed_parts += count;
    TRY(expect_range(replay->packed_parts, 1, SP_MAX_SAVED_PARAMETERS, "the packed parameters"));
    for (int64_t i = 0; i < count; i++) {
        TRY(expect_range(f[0].words[i], 0, replay->parameters.count - 1, "a parameter's number"));
        Saved_tensor* parameter = &replay->parameters.items[f[0].words[i]];
        parameter->packings++;
        TRY(expect_range(parameter->packings, 1, SP_MAX_SAVED_PACKINGS, "a parameter's packings"));
    }
    const sp_Packing packing = {
        .transpose = f[1].whole, .bias_row = f[2].whole, .precision = f[3].whole};
    int* indices = allocate(count, sizeof *indices);
    Status status = indices ? narrow_words(f[0].words, count, indices) : STATUS_NO_MEMORY;
    if (!status) status = keep_node(replay, sp_use_packed(replay->graph, indices, count, packing));
    release(indices);
    return status;
}

static Status connect(Replay* replay, const Function* function, const Field* list,
                      Computational_node_ptr* inputs) {
    for (int64_t i = 0; i < list->whole; i++) TRY(find_node(replay, list->words[i], &inputs[i]));
    const Computational_node_ptr first = add_edge(replay->graph, function, inputs, list->whole);
    for (int i = 0; i < function_output_count(function); i++)
        TRY(keep_node(replay, sibling_node(first, i)));
    return STATUS_OK;
}

static Status replay_edge(Replay* replay) {
    Field f[2];
    const Made_function* made = NULL;
    TRY(read_fields(&replay->reader, "l1", f));
    TRY(find_function(&replay->reader, f[0].whole, &made));
    replay->operands += edge_operands(made, f[1].whole);
    TRY(expect_range(replay->operands, 0, SP_MAX_SAVED_OPERANDS, "the operands of all edges"));
    Computational_node_ptr* inputs = allocate(f[1].whole, sizeof *inputs);
    const Status status =
        inputs ? connect(replay, made->function, &f[1], inputs) : STATUS_NO_MEMORY;
    release(inputs);
    return status;
}

static Status replay_shape(Replay* replay) {
    Computational_node_ptr node = NULL;
    Shape shape;
    TRY(read_node(replay, &node));
    TRY(read_shape(&replay->reader, &shape));
    if (!sibling_node(node, 0)) return report_error(STATUS_BAD_VALUE, "expected an edge's output");
    return declare_shape(node, &shape);
}

static Status replay_output(Replay* replay) {
    Computational_node_ptr node = NULL;
    TRY(read_node(replay, &node));
    TRY(expect_range(replay->outputs.count + 1, 1, SP_MAX_SAVED_NODES, "the outputs"));
    return APPEND(replay->outputs, node);
}

/* A record's first word is its place here. */
static const struct {
    const char* name;
    Status (*replay)(Replay* replay);
} RECORDS[] = {
    {.name = "function", .replay = replay_function},
    {.name = "input", .replay = replay_input},
    {.name = "parameter", .replay = replay_parameter},
    {.name = "constant", .replay = replay_constant},
    {.name = "packed weight", .replay = replay_packed},
    {.name = "edge", .replay = replay_edge},
    {.name = "shape", .replay = replay_shape},
    {.name = "output", .replay = replay_output},
};

Status replay_records(Replay* replay, const int64_t* index, const Source* source,
                      sp_Precision precision) {
    Reader* reader = &replay->reader;
    reader->next = index + HEAD_WORDS;
    reader->end = index + index[WORD_COUNT];
    reader->precision = precision;
    replay->source = source;
    replay->first_cell = index[WORD_COUNT] * sizeof *index;
    replay->extent = index[WORD_EXTENT];
    if (!(replay->graph = create_computational_graph(NULL))) return STATUS_NO_MEMORY;
    while (reader->next < reader->end) {
        const int64_t place = reader->next - index;
        const int64_t kind = *reader->next++;
        TRY(expect_range(kind, 0, sizeof RECORDS / sizeof *RECORDS - 1, "the kind of a record"));
        const Status status = RECORDS[kind].replay(replay);
        if (status)
            return report_error(status, "the %s at word %" PRId64 ": %s", RECORDS[kind].name, place,
                                last_error());
    }
    return STATUS_OK;
}

void free_topology(Replay* replay) {
    free_computational_graph(replay->graph);
    release(replay->nodes.items);
    release(replay->outputs.items);
    release(replay->parameters.items);
    *replay = (Replay){.reader.functions = replay->reader.functions, .inputs = replay->inputs};
}

void free_replay(Replay* replay) {
    free_topology(replay);
    for (int64_t i = 0; i < replay->reader.functions.count; i++)
        free_function(replay->reader.functions.items[i].function);
    for (int64_t i = 0; i < replay->inputs.count; i++) release(replay->inputs.items[i].name);
    release(replay->reader.functions.items);
    release(replay->inputs.items);
}
