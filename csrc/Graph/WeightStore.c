#include "WeightStore.h"

#include "Platform/System.h"

/* For cells that will all be written. Faulting in small pages is most of the time of a load. */
static void* allocate_cells(const Shape* shape) {
    char* cells = allocate(1, shape_bytes(shape));
    if (cells) prefer_huge_pages(cells, shape_bytes(shape));
    return cells;
}

/* The axes after the first count as one, as in a convolution's weight. */
static int64_t row_cells(const Shape* shape) {
    return span_cells(shape, 1, shape->rank);
}

/* Rows of a parameter, as the matrix that a packing takes them for. */
static Matrix as_packed(const Packed_weight* weight, const Parameter* parameter, void* cells) {
    const Matrix matrix = row_major(cells, row_cells(&parameter->shape));
    return weight->packing.transpose ? transposed(matrix) : matrix;
}

static void leave(Parameters_ptr parameters, Packed_weight* weight) {
    if (--weight->users > 0) return;
    Packed_weight** link = &parameters->packed;
    while (*link != weight) link = &(*link)->next;
    *link = weight->next;
    release(weight->matrix.cells);
    release(weight);
}

const Part* find_part(const Packed_weight* weight, const Parameter* parameter) {
    for (int i = 0; i < weight->part_count; i++)
        if (weight->parts[i].parameter == parameter) return &weight->parts[i];
    return NULL;
}

static Status unpack(Parameters_ptr parameters, Parameter* parameter) {
    if (parameter->cells) return STATUS_OK;
    if (!(parameter->cells = allocate_cells(&parameter->shape))) return STATUS_NO_MEMORY;
    Packed_weight* keeper = parameter->keeper;
    if (!keeper) return STATUS_OK;
    const Part* part = find_part(keeper, parameter);
    unpack_columns(&keeper->matrix, as_packed(keeper, parameter, parameter->cells), part->first,
                   part->count);
    parameter->keeper = NULL;
    leave(parameters, keeper);
    return STATUS_OK;
}

Status house_cells(Parameters_ptr parameters, Parameter* parameter, int users) {
    begin_excluding(&parameters->housing);
    const Status status = unpack(parameters, parameter);
    if (!status) parameter->users += users;
    end_writing(&parameters->housing);
    return status;
}

void leave_cells(Parameters_ptr parameters, Parameter* parameter) {
    begin_excluding(&parameters->housing);
    parameter->users--;
    end_writing(&parameters->housing);
}

/* A transposed keeper has the rows as its columns, so reading them need bring nothing back. */
Status copy_rows(Parameters_ptr parameters, Parameter* parameter, int64_t first, int64_t count,
                 void* target) {
    const Shape* shape = &parameter->shape;
    const int64_t width = row_cells(shape);
    Status status = STATUS_OK;
    begin_excluding(&parameters->housing);
    const Packed_weight* keeper = parameter->keeper;
    if (keeper && (keeper->packing.transpose || count == shape->size[0])) {
        const Part* part = find_part(keeper, parameter);
        unpack_columns(&keeper->matrix, as_packed(keeper, parameter, target), part->first + first,
                       keeper->packing.transpose ? count : part->count);
    } else if (!(status = unpack(parameters, parameter))) {
        memcpy(target, cell_at(parameter->cells, shape->dtype, first * width),
               count * width * cell_size(shape->dtype));
    }
    end_writing(&parameters->housing);
    return status;
}

/* Lays the parameters side by side. */
static Status arrange(Parameters_ptr parameters, const int* indices, Packed_weight* weight) {
    const sp_Packing packing = weight->packing;
    Packed* matrix = &weight->matrix;
    for (int i = 0; i < weight->part_count; i++) {
        Parameter* parameter = find_parameter(parameters, indices[i]);
        if (!parameter) return STATUS_BAD_VALUE;
        const Shape* shape = &parameter->shape;
        REQUIRE(shape->rank >= 2 && shape->size[0] >= packing.bias_row,
                "only a matrix can be packed, got shape %s", shape_text(shape).text);
        const int64_t sizes[] = {shape->size[0] - packing.bias_row, row_cells(shape)};
        const int64_t depth = sizes[packing.transpose], columns = sizes[!packing.transpose];
        REQUIRE(i == 0 || (depth == matrix->k && shape->dtype == matrix->dtype),
                "matrices that are packed side by side must have the same rows and Dtype");
        weight->parts[i] = (Part){.parameter = parameter, .first = matrix->n, .count = columns};
        TRY(plan_packed(shape->dtype, packing.precision, depth, add_sizes(matrix->n, columns),
                        matrix));
    }
    return STATUS_OK;
}

/* Whether they round a parameter that they share to the same values. */
static bool same_format(const Packed_weight* a, const Packed_weight* b) {
    return a->matrix.tile == b->matrix.tile && a->packing.transpose == b->packing.transpose &&
           a->packing.bias_row == b->packing.bias_row;
}

static bool same_key(const Packed_weight* a, const Packed_weight* b) {
    bool same = a->part_count == b->part_count && same_format(a, b);
    for (int i = 0; same && i < a->part_count; i++)
        same = a->parts[i].parameter == b->parts[i].parameter;
    return same;
}

/* The store's weight with the key of `wanted`: that itself, if the key is new. */
static Packed_weight* enter(Parameters_ptr parameters, Packed_weight* wanted) {
    for (Packed_weight* weight = parameters->packed; weight; weight = weight->next)
        if (same_key(weight, wanted)) return weight;
    const Shape shape = packed_shape(&wanted->matrix);
    if (!(wanted->matrix.cells = allocate_cells(&shape))) return NULL;
    wanted->next = parameters->packed;
    return parameters->packed = wanted;
}

/* Enters `wanted`, or frees it. */
static Packed_weight* use(Parameters_ptr parameters, Packed_weight* wanted) {
    begin_excluding(&parameters->housing);
    Packed_weight* weight = enter(parameters, wanted);
    if (weight) weight->users++;
    end_writing(&parameters->housing);
    if (weight != wanted) release(wanted);
    return weight;
}

Packed_weight* use_packed_weight(Parameters_ptr parameters, const int* indices, int count,
                                 sp_Packing packing) {
    if (!indices || count < 1) return REFUSE("expected at least one parameter to pack");
    Packed_weight* wanted = allocate(1, sizeof *wanted + count * sizeof(Part));
    if (!wanted) return NULL;
    wanted->packing = packing;
    wanted->part_count = count;
    if (!arrange(parameters, indices, wanted)) return use(parameters, wanted);
    release(wanted);
    return NULL;
}

Packed_weight* use_packed_table(Parameters_ptr parameters, Parameter* table,
                                sp_Precision precision) {
    Packed_weight* wanted = allocate(1, sizeof *wanted + sizeof(Part));
    if (!wanted) return NULL;
    wanted->packing = (sp_Packing){.transpose = true, .precision = precision};
    wanted->matrix = plan_table(precision, table->shape.size[0], row_cells(&table->shape));
    wanted->part_count = 1;
    wanted->parts[0] = (Part){.parameter = table, .count = wanted->matrix.n};
    return use(parameters, wanted);
}

void share_packed_weight(Parameters_ptr parameters, Packed_weight* weight) {
    begin_excluding(&parameters->housing);
    weight->users++;
    end_writing(&parameters->housing);
}

void leave_packed_weight(Parameters_ptr parameters, Packed_weight* weight) {
    begin_excluding(&parameters->housing);
    leave(parameters, weight);
    end_writing(&parameters->housing);
}

static Status refresh_part(Parameters_ptr parameters, Packed_weight* weight, Part* part) {
    Parameter* parameter = part->parameter;
    if (part->version == parameter->version) return STATUS_OK;
    TRY(unpack(parameters, parameter));
    pack_columns(&weight->matrix, as_packed(weight, parameter, parameter->cells), part->first,
                 part->count);
    part->version = parameter->version;
    return STATUS_OK;
}

/* Runs in progress read the same versions, so none of them is using a part that is stale. */
Status refresh_packed_weight(Parameters_ptr parameters, Packed_weight* weight) {
    Status status = STATUS_OK;
    begin_excluding(&parameters->housing);
    for (int i = 0; !status && i < weight->part_count; i++)
        status = refresh_part(parameters, weight, &weight->parts[i]);
    end_writing(&parameters->housing);
    return status;
}

/* A weight from which the parameter can come back so that every other would be packed as it is now:
 * one in full precision, or any if they all round alike. Otherwise NULL. */
static Packed_weight* find_keeper(Parameters_ptr parameters, const Parameter* parameter) {
    Packed_weight* found = NULL;
    bool alike = true;
    for (Packed_weight* weight = parameters->packed; weight; weight = weight->next) {
        if (!find_part(weight, parameter)) continue;
        if (!weight->matrix.tile && !weight->packing.bias_row) return weight;
        alike &= !weight->packing.bias_row && (!found || same_format(found, weight));
        found = weight;
    }
    return alike ? found : NULL;
}

static void hand_over(Parameter* parameter, Packed_weight* keeper) {
    keeper->users++;
    parameter->keeper = keeper;
    release(parameter->cells);
    parameter->cells = NULL;
}

static Status keep_packed(Parameters_ptr parameters, Parameter* parameter) {
    if (parameter->keeper || parameter->users) return STATUS_OK;
    for (Packed_weight* weight = parameters->packed; weight; weight = weight->next)
        for (int i = 0; i < weight->part_count; i++)
            if (weight->parts[i].parameter == parameter)
                TRY(refresh_part(parameters, weight, &weight->parts[i]));
    Packed_weight* keeper = find_keeper(parameters, parameter);
    if (keeper) hand_over(parameter, keeper);
    return STATUS_OK;
}

/* A parameter with neither cells nor a keeper is zeros, as a table is until it is packed. */
bool pack_table_rows(Parameters_ptr parameters, Parameter* parameter, int64_t first, int64_t count,
                     const void* cells) {
    begin_excluding(&parameters->housing);
    Packed_weight* table = parameter->cells ? NULL : find_keeper(parameters, parameter);
    const bool packs = table && is_table(&table->matrix);
    if (packs) {
        if (!parameter->keeper) hand_over(parameter, table);
        pack_columns(&table->matrix, as_packed(table, parameter, (void*) cells), first, count);
        note_change(parameters, parameter);
        table->parts[0].version = parameter->version;
    }
    end_writing(&parameters->housing);
    return packs;
}

Status sp_keep_packed(Parameters_ptr parameters, int index) {
    Parameter* parameter = find_parameter(parameters, index);
    if (!parameter) return STATUS_BAD_VALUE;
    TRY(begin_writing(&parameters->lock));
    begin_excluding(&parameters->housing);
    const Status status = keep_packed(parameters, parameter);
    end_writing(&parameters->housing);
    end_writing(&parameters->lock);
    return status;
}

Parameter* find_parameter(Parameters_ptr parameters, int index) {
    if (!parameters) return REFUSE("expected parameters, got NULL");
    Hold hold;
    begin_reading(&parameters->lock, &hold);
    const bool exists = index >= 0 && index < parameters->entries.count;
    Parameter* found = exists ? parameters->entries.items[index] : NULL;
    end_reading(&hold);
    return found ? found : REFUSE("there is no parameter %d", index);
}
