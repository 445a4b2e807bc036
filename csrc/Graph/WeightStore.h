/* The inside of Parameters_ptr: each parameter's cells, and the packed copies that programs share.
 *
 * `lock` guards the values: runs read it, and changes write it. `housing` guards where they are
 * kept: the list of packed weights, what those hold, the counts of users, and cells coming back.
 * Cells go only under both, and only when nothing uses them, so a user's pointers stay good. */
#pragma once

#include "Gemm/Packed.h"
#include "Lock.h"
#include "Parameters.h"

#include <stdatomic.h>

typedef struct {
    Shape shape;
    bool decays;
    uint64_t version; /* above 0; rises with each change */
    void* cells;      /* NULL while `keeper` has the only copy, or for zeros */
    struct packed_weight* keeper;
    int users; /* programs that read `cells` */
} Parameter;

typedef struct {
    Parameter* parameter;
    int64_t first, count; /* its columns */
    uint64_t version;     /* that was packed */
} Part;

/* Some parameters side by side, packed. */
typedef struct packed_weight {
    struct packed_weight* next;
    int users; /* nodes, programs, and parameters that it keeps */
    sp_Packing packing;
    Packed matrix;
    int part_count;
    Part parts[];
} Packed_weight;

struct parameters {
    atomic_int references;
    _Atomic uint64_t seed, step;
    Lock lock, housing;
    uint64_t version; /* above 0; rises when any parameter's does */
    LIST(Parameter*) entries;
    Packed_weight* packed;
};

Parameters_ptr share_parameters(Parameters_ptr parameters);

/* Takes the read lock itself. NULL if there is no such parameter. */
Parameter* find_parameter(Parameters_ptr parameters, int index);

/* With the lock held: refuses more buffers than there are parameters. */
Status check_parameter_count(Parameters_ptr parameters, int count, void* const* buffers);

/* With the write lock held, after changing a parameter's cells. */
static inline void note_change(Parameters_ptr parameters, Parameter* parameter) {
    parameter->version++;
    parameters->version++;
}

/* The first part that holds the parameter, or NULL. */
const Part* find_part(const Packed_weight* weight, const Parameter* parameter);

/* The rest take `housing` themselves. */

/* Brings back a parameter's cells, if they are gone; `users` more then keep them from going. */
Status house_cells(Parameters_ptr parameters, Parameter* parameter, int users);
void leave_cells(Parameters_ptr parameters, Parameter* parameter);

/* With the lock held: copies `count` places of the first axis, from `first`, out of a parameter. */
Status copy_rows(Parameters_ptr parameters, Parameter* parameter, int64_t first, int64_t count,
                 void* target);

/* With the write lock held: packs rows straight into a table, if nothing needs the parameter in any
 * other form, and says whether it did. */
bool pack_table_rows(Parameters_ptr parameters, Parameter* parameter, int64_t first, int64_t count,
                     const void* cells);

/* Each finds or makes a packed weight, with one more user; or returns NULL. */
Packed_weight* use_packed_weight(Parameters_ptr parameters, const int* indices, int count,
                                 sp_Packing packing);
Packed_weight* use_packed_table(Parameters_ptr parameters, Parameter* table,
                                sp_Precision precision);
void share_packed_weight(Parameters_ptr parameters, Packed_weight* weight);
void leave_packed_weight(Parameters_ptr parameters, Packed_weight* weight);

/* With the lock held: packs again the parts that have changed. */
Status refresh_packed_weight(Parameters_ptr parameters, Packed_weight* weight);
