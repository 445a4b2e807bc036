#include "Functions/Approx.h"

#include "Kernels/Vector.h"

/* What the table holds for each piece. */
enum { HEIGHT, SLOPE, KNOT, FIELDS = 4 };

typedef struct {
    Function function;
    int64_t pieces;
    double low, high, step, density;
    void* tables[2]; /* in float32 and float64, stored after the struct */
} Approx;

#define KERNEL_TEXT "Functions/Elementwise/Approx.inc"
#include "Kernels/Stamp.inc"

#define NAME APPROX
#define TITLE "Approx"
#define SELF Approx
#define VALUE KERNEL(chord)(&self, x)
#define GRADIENT KERNEL(chord_slope)(&self, x, g)
#define CYCLES 2
#include "Pointwise.def"

static Status check(const double* values, int64_t pieces, double radius, double offset) {
    REQUIRE(values && pieces > 0 && pieces <= MAX_PIECES,
            "Approx: expected 1 to %d pieces, got %" PRId64, MAX_PIECES, pieces);
    REQUIRE(radius > 0 && isfinite(fabs(offset) + 2 * radius) && offset - radius < offset + radius,
            "Approx: expected a positive radius and a finite range, got %g ± %g", offset, radius);
    for (int64_t i = 0; i <= pieces; i++)
        REQUIRE(isfinite(values[i]), "Approx: the function is not finite at the knot %g",
                offset - radius + 2 * radius * i / pieces);
    return STATUS_OK;
}

Function* create_approx(const double* values, int64_t pieces, double radius, double offset) {
    if (check(values, pieces, radius, offset)) return NULL;
    const int64_t cells = (pieces + 1) * FIELDS;
    const Approx settings = {.function = BUILT_IN(&APPROX.operation),
                             .pieces = pieces,
                             .low = offset - radius,
                             .high = offset + radius,
                             .step = 2 * radius / pieces,
                             .density = pieces / (2 * radius)};
    Approx* self =
        copy_function(&settings, sizeof settings, cells * (sizeof(double) + sizeof(float)));
    if (!self) return NULL;
    double* table = self->tables[1] = self + 1;
    for (int64_t i = 0; i <= pieces; i++) {
        table[i * FIELDS + HEIGHT] = values[i];
        table[i * FIELDS + SLOPE] = i < pieces ? (values[i + 1] - values[i]) / self->step : 0;
        table[i * FIELDS + KNOT] = i < pieces ? self->low + i * self->step : self->high;
    }
    self->tables[0] = table + cells;
    for (int64_t i = 0; i < cells; i++) write_real(self->tables[0], DTYPE_FLOAT32, i, table[i]);
    return &self->function;
}
