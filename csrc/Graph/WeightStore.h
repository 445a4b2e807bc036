/* The inside of Parameters_ptr. */
#pragma once

#include "Tensor/Layout.h"
#include "Lock.h"
#include "Parameters.h"

#include <stdatomic.h>

typedef struct {
    Shape shape;
    int64_t offset; /* in bytes; it stays valid when the block moves */
    bool decays;
} Parameter;

struct parameters {
    atomic_int references;
    _Atomic uint64_t seed, step;
    Lock lock;        /* guards the rest */
    uint64_t version; /* above 0; changes with any value */
    LIST(Parameter) entries;
    LIST(char) block;
};

Parameters_ptr share_parameters(Parameters_ptr parameters);

/* Takes the read lock itself. */
Status find_parameter(Parameters_ptr parameters, int index, Parameter* found);

/* With the lock held: refuses more buffers than there are parameters. */
Status check_parameter_count(Parameters_ptr parameters, int count, void* const* buffers);
