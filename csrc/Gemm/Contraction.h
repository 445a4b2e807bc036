/* Brings a nest of two inputs to matrix form, so that it can run on the GEMM's tiles. */
#pragma once

#include "Gemm.h"
#include "Kernels/Nest.h"

/* Computes the nest as a batch of products, or returns false, with the output untouched, if it has
 * no such form. With `scratch` for a copy of both inputs, their folded axes need not be adjacent.
 */
bool contract_nest(const Nest* nest, Product product, bool accumulate, void* scratch);
