#include "Functions/Rearrange.h"

#include "Functions/Creation.h"

static Status shape(UNUSED const void* function, Signature* signature) {
    signature->view = true;
    signature->no_gradient = true;
    return STATUS_OK;
}

static const Operation STOP_GRADIENT = {
    .name = "StopGradient",
    .min_inputs = 1,
    .max_inputs = 1,
    .types = TYPES_SAME,
    .shape = shape,
};

Function* sp_create_stop_gradient(void) {
    return create_plain(&STOP_GRADIENT);
}
