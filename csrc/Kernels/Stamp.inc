/* Compiles the file that KERNEL_TEXT names once for each instruction set and precision.
 *
 * The text sees `real`, `vec`, LANES and the rest of Vector.h, and names what it defines with
 * KERNEL(name). With PORTABLE_VECTORS the wide variants are built from baseline instructions, so
 * that any CPU can test their text. */

#define ISA baseline
#define VECTOR_BYTES 16
#include "Precisions.inc"

#ifdef __x86_64__
#define ISA avx2
#define VECTOR_BYTES 32
BEGIN_TARGET("avx2,fma")
#include "Precisions.inc"
END_TARGET

#define ISA avx512
#define VECTOR_BYTES 64
BEGIN_TARGET("avx512f,avx512dq,avx2,fma")
#include "Precisions.inc"
END_TARGET
#endif

#undef KERNEL_TEXT
