/* A constructor checks its own settings. What it must take on trust, that a pointer leads to as
 * many items as it is told, is checked here. */
#include "Registry.h"

#include "sequenceprocessing.h"

/* Passes a failure on, from a call that returns a pointer. */
#define OR_NULL(call)                                                                              \
    do {                                                                                           \
        if (call) return NULL;                                                                     \
    } while (0)

typedef struct {
    const Reader* reader;
    int64_t operands; /* as in Made_function */
} Making;

static Status expect_length(const Field* list, int64_t length) {
    REQUIRE(list->whole == length, "expected a list of %" PRId64 ", got one of %" PRId64, length,
            list->whole);
    return STATUS_OK;
}

/* Of a list that is copied into an array of `room` items. */
static Status expect_short(const Field* list, int64_t length, int room) {
    TRY(expect_length(list, length));
    return expect_range(length, 0, room, "a list's length");
}

static void* call_create_approx(UNUSED Making* making, const Field* f) {
    OR_NULL(expect_length(&f[0], add_sizes(f[1].whole, 1)));
    return create_approx((const double*) f[0].words, f[1].whole, f[2].real, f[3].real);
}

static void* call_create_chain(Making* making, const Field* f) {
    Link links[MAX_CHAIN_LINKS];
    OR_NULL(expect_short(&f[1], f[2].whole, MAX_CHAIN_LINKS));
    for (int i = 0; i < f[1].whole; i++) {
        const int64_t* link = f[1].words + 3 * i;
        const Made_function* made = NULL;
        OR_NULL(find_function(making->reader, link[0], &made));
        OR_NULL(narrow_words(link + 1, 2, links[i].operands));
        links[i].function = made->function;
    }
    return create_chain(f[0].whole, links, f[2].whole);
}

static void* call_create_conv_2d(UNUSED Making* making, const Field* f) {
    OR_NULL(expect_length(&f[0], 2));
    OR_NULL(expect_length(&f[1], 2));
    return create_conv_2d(f[0].words, f[1].words);
}

static void* call_create_permute(UNUSED Making* making, const Field* f) {
    int order[MAX_RANK];
    OR_NULL(expect_short(&f[1], f[0].whole, MAX_RANK));
    OR_NULL(narrow_words(f[1].words, f[1].whole, order));
    return create_permute(f[0].whole, order);
}

static void* call_create_reshape(UNUSED Making* making, const Field* f) {
    OR_NULL(expect_length(&f[1], f[0].whole));
    return create_reshape(f[0].whole, f[1].words);
}

static void* call_create_slice(UNUSED Making* making, const Field* f) {
    Range ranges[MAX_RANK];
    OR_NULL(expect_short(&f[1], f[0].whole, MAX_RANK));
    for (int i = 0; i < f[1].whole; i++) {
        const int64_t* range = f[1].words + 3 * i;
        ranges[i] = (Range){.start = range[0], .stop = range[1], .step = range[2]};
    }
    return create_slice(f[0].whole, ranges);
}

static void* call_create_split(UNUSED Making* making, const Field* f) {
    OR_NULL(expect_length(&f[2], f[1].whole));
    return create_split(f[0].whole, f[1].whole, f[2].words);
}

static void* call_create_subsampling_2d(UNUSED Making* making, const Field* f) {
    OR_NULL(expect_length(&f[0], 2));
    return create_subsampling_2d(f[0].words, f[1].whole);
}

static void* call_sp_create_crf_decode(UNUSED Making* making, const Field* f) {
    if (!f[1].whole) return sp_create_crf_decode(f[0].whole, NULL);
    const int64_t side = add_sizes(f[0].whole, 1);
    OR_NULL(expect_length(&f[1], multiply_sizes(side, side)));
    return sp_create_crf_decode(f[0].whole, (const bool*) f[1].bytes);
}

static void* call_sp_create_projection(UNUSED Making* making, const Field* f) {
    const sp_Projection_settings settings = {.precision = f[0].whole,
                                             .depth = f[1].whole,
                                             .drop_last = f[2].whole,
                                             .activation = f[3].function};
    OR_NULL(expect_length(&f[5], f[4].whole));
    return sp_create_projection(settings, f[4].whole, f[5].words);
}

/* A scan's shape rule runs those of its step twice, so the limit on operands also bounds how deep
 * scans nest. */
static Status read_step(Making* making, const Field* list, sp_Step_edge* edges,
                        int64_t* operand_count) {
    for (int64_t e = 0; e < list->whole; e++) {
        const int64_t* edge = list->words + 4 * e;
        const Made_function* made = NULL;
        TRY(find_function(making->reader, edge[0], &made));
        TRY(expect_range(edge[1], 1, SP_MAX_STEP_OPERANDS, "the inputs of an edge"));
        TRY(expect_range(edge[3], SP_EACH_STEP, SP_ONCE_FOR_GRADIENT, "when an edge runs"));
        edges[e] = (sp_Step_edge){
            .function = made->function, .input_count = edge[1], .key = edge[2], .when = edge[3]};
        *operand_count += edge[1];
        making->operands += 2 * edge_operands(made, edge[1]);
        TRY(expect_range(making->operands, 0, SP_MAX_SAVED_OPERANDS, "the operands of a step"));
    }
    return STATUS_OK;
}

static Function* wire_scan(Making* making, const Field* f, sp_Step_edge* edges, int* values) {
    const sp_Scan_settings settings = {.carries = f[0].whole,
                                       .xs = f[1].whole,
                                       .captured = f[2].whole,
                                       .ys = f[3].whole,
                                       .edge_count = f[4].whole,
                                       .has_lengths = f[5].whole,
                                       .reverse = f[6].whole};
    const Field *operands = &f[8], *results = &f[9];
    int64_t operand_count = 0;
    const int64_t inputs = (int64_t) settings.carries + settings.xs + settings.captured;
    OR_NULL(expect_range(inputs, 2, SP_MAX_SAVED_OPERANDS, "the inputs of a step"));
    OR_NULL(expect_length(&f[7], settings.edge_count));
    OR_NULL(read_step(making, &f[7], edges, &operand_count));
    OR_NULL(expect_length(operands, operand_count));
    OR_NULL(expect_length(results, add_sizes(settings.carries, settings.ys)));
    OR_NULL(narrow_words(operands->words, operand_count, values));
    OR_NULL(narrow_words(results->words, results->whole, values + operand_count));
    return sp_create_scan(settings, edges, values, values + operand_count);
}

static void* call_sp_create_scan(Making* making, const Field* f) {
    sp_Step_edge* edges = allocate(f[7].whole, sizeof *edges);
    int* values = allocate(f[8].whole + f[9].whole, sizeof *values);
    Function* scan = edges && values ? wire_scan(making, f, edges, values) : NULL;
    release(edges);
    release(values);
    return scan;
}

#define DIRECT(name, form, ...)                                                                    \
    static void* call_##name(UNUSED Making* making, UNUSED const Field* f) {                       \
        return name(__VA_ARGS__);                                                                  \
    }
#define PLAIN(name) DIRECT(name, "", )
#define LISTED(name, form)
#include "Registry.def"
#undef DIRECT
#undef LISTED

typedef struct {
    const char *name, *form;
    void* (*call)(Making* making, const Field* fields);
} Constructor;

static const Constructor CONSTRUCTORS[] = {
#define LISTED(symbol, letters) {.name = #symbol, .form = letters, .call = call_##symbol},
#define DIRECT(symbol, letters, ...) LISTED(symbol, letters)
#include "Registry.def"
};

static Status construct(Reader* reader, const Constructor* constructor) {
    Field fields[MAX_FIELDS];
    TRY(read_fields(reader, constructor->form, fields));
    Making making = {.reader = reader};
    Function* function = constructor->call(&making, fields);
    if (!function) return last_status();
    const Status status = APPEND(
        reader->functions, (Made_function){.function = function, .operands = making.operands});
    if (status) free_function(function);
    return status;
}

Status read_function(Reader* reader) {
    Field name;
    TRY(read_fields(reader, "t", &name));
    TRY(expect_range(reader->functions.count + 1, 1, SP_MAX_SAVED_NODES, "the functions"));
    for (size_t i = 0; i < sizeof CONSTRUCTORS / sizeof *CONSTRUCTORS; i++) {
        if (strcmp(name.bytes, CONSTRUCTORS[i].name)) continue;
        const Status status = construct(reader, &CONSTRUCTORS[i]);
        return status ? report_error(status, "%s: %s", name.bytes, last_error()) : status;
    }
    return report_error(STATUS_BAD_VALUE,
                        "there is no constructor '%.64s'; a later release may have it", name.bytes);
}
