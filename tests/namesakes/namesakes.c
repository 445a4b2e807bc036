/* An application's own functions, named like public and private ones of the library. */
int own_calls;

void report_error(void) {
    own_calls++;
}

void release(void) {
    own_calls++;
}

void check_shape(void) {
    own_calls++;
}
