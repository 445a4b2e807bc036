#include "WeightStore.h"

Parameters_ptr create_parameters(uint64_t seed) {
    Parameters_ptr parameters = allocate(1, sizeof *parameters);
    if (!parameters) return NULL;
    parameters->seed = seed;
    parameters->version = 1;
    return share_parameters(parameters);
}

Parameters_ptr share_parameters(Parameters_ptr parameters) {
    parameters->references++;
    return parameters;
}

void free_parameters(Parameters_ptr parameters) {
    if (!parameters || --parameters->references > 0) return;
    for (int i = 0; i < parameters->entries.count; i++) {
        Parameter* parameter = parameters->entries.items[i];
        if (parameter->keeper) leave_packed_weight(parameters, parameter->keeper);
        release(parameter->cells);
        release(parameter);
    }
    release(parameters->entries.items);
    release(parameters);
}

static Status enlist(Parameters_ptr parameters, Parameter* parameter, int* index) {
    TRY(begin_writing(&parameters->lock));
    const Status status = APPEND(parameters->entries, parameter);
    if (!status) *index = parameters->entries.count - 1;
    end_writing(&parameters->lock);
    return status;
}

static Status check_new(Parameters_ptr parameters, const Shape* shape) {
    REQUIRE(parameters, "expected parameters, got NULL");
    TRY(check_shape(shape, false));
    if (shape->dtype != DTYPE_INT64) return STATUS_OK;
    return report_error(STATUS_BAD_TYPE, "a parameter must be float32 or float64, not int64");
}

static int append(Parameters_ptr parameters, const Shape* shape, const void* cells, bool decays) {
    int index = -1;
    Parameter* parameter = check_new(parameters, shape) ? NULL : allocate(1, sizeof *parameter);
    if (!parameter) return index;
    *parameter = (Parameter){.shape = *shape, .decays = decays, .version = 1};
    if (cells && (parameter->cells = allocate(1, shape_bytes(shape))))
        memcpy(parameter->cells, cells, shape_bytes(shape));
    if ((parameter->cells || !cells) && !enlist(parameters, parameter, &index)) return index;
    release(parameter->cells);
    release(parameter);
    return index;
}

int append_parameter(Parameters_ptr parameters, const Shape* shape, const void* cells,
                     bool decays) {
    if (cells) return append(parameters, shape, cells, decays);
    report_error(STATUS_BAD_VALUE, "expected parameters and cells, got NULL");
    return -1;
}

int sp_declare_parameter(Parameters_ptr parameters, const Shape* shape, bool decays) {
    return append(parameters, shape, NULL, decays);
}

Status check_parameter_count(Parameters_ptr parameters, int count, void* const* buffers) {
    REQUIRE(count <= parameters->entries.count && (buffers || count <= 0),
            "expected buffers for at most %" PRId64 " parameters", parameters->entries.count);
    return STATUS_OK;
}

static int64_t rows_of(const Parameter* parameter) {
    return parameter->shape.rank ? parameter->shape.size[0] : 1;
}

Status read_parameters(Parameters_ptr parameters, int count, void* const* buffers) {
    REQUIRE(parameters, "expected parameters, got NULL");
    Hold hold;
    begin_reading(&parameters->lock, &hold);
    Status status = check_parameter_count(parameters, count, buffers);
    for (int i = 0; !status && i < count; i++) {
        Parameter* parameter = parameters->entries.items[i];
        if (buffers[i])
            status = copy_rows(parameters, parameter, 0, rows_of(parameter), buffers[i]);
    }
    end_reading(&hold);
    return status;
}

/* Whatever can fail comes before the first change. */
static Status write_all(Parameters_ptr parameters, int count, void* const* buffers) {
    TRY(check_parameter_count(parameters, count, buffers));
    for (int i = 0; i < count; i++)
        if (buffers[i]) TRY(house_cells(parameters, parameters->entries.items[i], 0));
    for (int i = 0; i < count; i++) {
        Parameter* parameter = parameters->entries.items[i];
        if (!buffers[i]) continue;
        memcpy(parameter->cells, buffers[i], shape_bytes(&parameter->shape));
        note_change(parameters, parameter);
    }
    return STATUS_OK;
}

Status write_parameters(Parameters_ptr parameters, int count, void* const* buffers) {
    REQUIRE(parameters, "expected parameters, got NULL");
    TRY(begin_writing(&parameters->lock));
    const Status status = write_all(parameters, count, buffers);
    end_writing(&parameters->lock);
    return status;
}

static Parameter* find_rows(Parameters_ptr parameters, int index, int64_t first, int64_t count,
                            const void* cells) {
    Parameter* parameter = find_parameter(parameters, index);
    if (!parameter) return NULL;
    if (cells && first >= 0 && count >= 0 && count <= rows_of(parameter) - first) return parameter;
    return REFUSE("expected cells for some of %" PRId64 " rows, got %" PRId64 " from %" PRId64,
                  rows_of(parameter), count, first);
}

Status sp_read_rows(Parameters_ptr parameters, int index, int64_t first, int64_t count,
                    void* cells) {
    Parameter* parameter = find_rows(parameters, index, first, count, cells);
    if (!parameter) return STATUS_BAD_VALUE;
    Hold hold;
    begin_reading(&parameters->lock, &hold);
    const Status status = copy_rows(parameters, parameter, first, count, cells);
    end_reading(&hold);
    return status;
}

static Status copy_in(Parameters_ptr parameters, Parameter* parameter, int64_t first, int64_t count,
                      const void* cells) {
    const Shape* shape = &parameter->shape;
    const int64_t row_bytes = span_cells(shape, 1, shape->rank) * cell_size(shape->dtype);
    TRY(house_cells(parameters, parameter, 0));
    memcpy((char*) parameter->cells + first * row_bytes, cells, count * row_bytes);
    note_change(parameters, parameter);
    return STATUS_OK;
}

static Status write_rows(Parameters_ptr parameters, int index, int64_t first, int64_t count,
                         const void* cells, bool may_pack) {
    Parameter* parameter = find_rows(parameters, index, first, count, cells);
    if (!parameter) return STATUS_BAD_VALUE;
    TRY(begin_writing(&parameters->lock));
    const bool packed = may_pack && pack_table_rows(parameters, parameter, first, count, cells);
    const Status status = packed ? STATUS_OK : copy_in(parameters, parameter, first, count, cells);
    end_writing(&parameters->lock);
    return status;
}

Status sp_write_rows(Parameters_ptr parameters, int index, int64_t first, int64_t count,
                     const void* cells) {
    return write_rows(parameters, index, first, count, cells, false);
}

Status sp_serve_rows(Parameters_ptr parameters, int index, int64_t first, int64_t count,
                     const void* cells) {
    return write_rows(parameters, index, first, count, cells, true);
}

Status sp_hold_parameters(Parameters_ptr parameters) {
    REQUIRE(parameters, "expected parameters, got NULL");
    return begin_owning(&parameters->lock);
}

void sp_release_parameters(Parameters_ptr parameters) {
    if (parameters) end_owning(&parameters->lock);
}

uint64_t get_dropout_step(Parameters_ptr parameters) {
    return parameters->step;
}

void set_dropout_state(Parameters_ptr parameters, uint64_t seed, uint64_t step) {
    parameters->seed = seed;
    parameters->step = step;
}
