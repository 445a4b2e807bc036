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
    release(parameters->entries.items);
    release(parameters->block.items);
    release(parameters);
}

static Status append(Parameters_ptr parameters, const Shape* shape, const void* cells,
                     bool decays) {
    const int64_t offset = parameters->block.count, bytes = shape_bytes(shape);
    const int64_t end = offset + align_bytes(greater(bytes, 1));
    TRY(reserve(&parameters->block.items, &parameters->block.capacity, end, 1));
    TRY(APPEND(parameters->entries,
               (Parameter){.shape = *shape, .offset = offset, .decays = decays}));
    memcpy(parameters->block.items + offset, cells, bytes);
    parameters->block.count = end;
    return STATUS_OK;
}

static Status check_new(Parameters_ptr parameters, const Shape* shape, const void* cells) {
    REQUIRE(parameters && cells, "expected parameters and cells, got NULL");
    TRY(check_shape(shape, false));
    if (shape->dtype != DTYPE_INT64) return STATUS_OK;
    return report_error(STATUS_BAD_TYPE, "a parameter must be float32 or float64, not int64");
}

int append_parameter(Parameters_ptr parameters, const Shape* shape, const void* cells,
                     bool decays) {
    if (check_new(parameters, shape, cells) || begin_writing(&parameters->lock)) return -1;
    const int index = append(parameters, shape, cells, decays) ? -1 : parameters->entries.count - 1;
    end_writing(&parameters->lock);
    return index;
}

Status find_parameter(Parameters_ptr parameters, int index, Parameter* found) {
    Hold hold;
    begin_reading(&parameters->lock, &hold);
    const bool exists = index >= 0 && index < parameters->entries.count;
    if (exists) *found = parameters->entries.items[index];
    end_reading(&hold);
    REQUIRE(exists, "there is no parameter %d", index);
    return STATUS_OK;
}

Status check_parameter_count(Parameters_ptr parameters, int count, void* const* buffers) {
    REQUIRE(count <= parameters->entries.count && (buffers || count <= 0),
            "expected buffers for at most %" PRId64 " parameters", parameters->entries.count);
    return STATUS_OK;
}

static Status exchange(Parameters_ptr parameters, int count, void* const* buffers, bool writing) {
    TRY(check_parameter_count(parameters, count, buffers));
    for (int i = 0; i < count; i++) {
        const Parameter* entry = &parameters->entries.items[i];
        void* cells = parameters->block.items + entry->offset;
        if (buffers[i])
            memcpy(writing ? cells : buffers[i], writing ? buffers[i] : cells,
                   shape_bytes(&entry->shape));
    }
    return STATUS_OK;
}

Status read_parameters(Parameters_ptr parameters, int count, void* const* buffers) {
    REQUIRE(parameters, "expected parameters, got NULL");
    Hold hold;
    begin_reading(&parameters->lock, &hold);
    const Status status = exchange(parameters, count, buffers, false);
    end_reading(&hold);
    return status;
}

Status write_parameters(Parameters_ptr parameters, int count, void* const* buffers) {
    REQUIRE(parameters, "expected parameters, got NULL");
    TRY(begin_writing(&parameters->lock));
    const Status status = exchange(parameters, count, buffers, true);
    parameters->version++;
    end_writing(&parameters->lock);
    return status;
}

uint64_t get_dropout_step(Parameters_ptr parameters) {
    return parameters->step;
}

void set_dropout_state(Parameters_ptr parameters, uint64_t seed, uint64_t step) {
    parameters->seed = seed;
    parameters->step = step;
}
