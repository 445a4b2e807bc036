/* The inner half of Stamp.inc: one instruction set, both precisions. */

#define BITS 32
#include KERNEL_TEXT
#undef BITS

#define BITS 64
#include KERNEL_TEXT
#undef BITS

#undef ISA
#undef VECTOR_BYTES
