/* The library calls its own functions, and the application its namesakes. */
#include <sequenceprocessing.h>
#include <string.h>

extern int own_calls;
void release(void);

int main(void) {
    const Shape scalar = {.dtype = DTYPE_FLOAT64};
    free_tensor(create_tensor(&scalar, NULL));
    if (set_num_threads(-7) != STATUS_BAD_VALUE || !strstr(last_error(), "-7")) return 1;
    if (own_calls != 0) return 2;
    release();
    report_error(STATUS_OK, "the application's own");
    return own_calls == 2 ? 0 : 3;
}
