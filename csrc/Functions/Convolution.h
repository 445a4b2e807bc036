/* Functions of images laid out as (batch, channels, height, width). Pairs are (height, width). Each
 * call returns a new function, or NULL; free it with free_function. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

/* Of images and kernels (outputs, channels, height, width): their cross-correlation over zero
 * padding, with (input + 2·padding - kernel)/stride + 1 places on each axis. */
Function* create_conv_2d(const int64_t* stride, const int64_t* padding);

/* The maximum or the average of each region, with input/region places on each axis. A NaN is the
 * maximum of its region, and the gradient of a tie goes to the first. */
Function* create_subsampling_2d(const int64_t* region, bool average);

/* Of packed (tokens, channels) and, unless they are one sequence, int64 lengths: each token's
 * window, as (tokens, channels·size). It has `size` tokens, `dilation` apart, starts `before` its
 * own, and sees zeros beyond the ends of its sequence. A Matmul by (out, channels·size) then
 * convolves. */
Function* sp_create_windows(int64_t size, int64_t dilation, int64_t before);

END_PUBLIC
