/* A piecewise-linear function: chords between evenly spaced knots, constant outside them.
 *
 * Its gradient is the chord's slope: that of the right-hand piece at an inner knot, and 0 at both
 * ends and beyond. NaN gives NaN. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

enum { MAX_PIECES = 4194304 };

/* `values` holds the function, finite, at the `pieces` + 1 knots from offset - radius to
 * offset + radius; it is copied. Returns a new function, or NULL; free it with free_function. */
Function* create_approx(const double* values, int64_t pieces, double radius, double offset);

END_PUBLIC
