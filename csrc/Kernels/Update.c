#include "Update.h"

#include "Vector.h"

#define KERNEL_TEXT "Update.inc"
#include "Stamp.inc"

KERNEL_TABLE(descend);
KERNEL_TABLE(adapt);

void update_cells(const void* context, int64_t first, int64_t count) {
    const Update* update = context;
    if (update->settings.method == METHOD_SGD)
        PICK(descend, update->dtype)(update, first, count);
    else
        PICK(adapt, update->dtype)(update, first, count);
}
