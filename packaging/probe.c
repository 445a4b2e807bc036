/* What the sources need of a compiler. setup.py tries this first, to fail with one clear message.
 */
#include <Python.h>
#include <stdatomic.h>

typedef float Vector __attribute__((vector_size(16)));

Vector twice(Vector cells) {
    return 2 * cells;
}
