/* Losses. Each call returns a new function, or NULL; free it with free_function. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

/* Whether a loss is one number, or one for each of its cases. A mean over nothing is 0. */
typedef enum { SP_REDUCTION_MEAN, SP_REDUCTION_SUM, SP_REDUCTION_NONE } sp_Reduction;

/* As create_cross_entropy, with PyTorch's options. A third input, if given, weighs the classes, and
 * the mean then divides by the labels' weights. `smoothing` is the share of each target that is
 * spread evenly over the classes. */
Function* sp_create_cross_entropy(int64_t ignore_index, double smoothing, sp_Reduction reduction);

/* Of logits x and targets t of one shape: -t·log sigmoid(x) - (1 - t)·log sigmoid(-x), by cell. */
Function* sp_create_binary_cross_entropy(void);

/* Connectionist temporal classification, of packed log-probabilities (frames, classes), packed
 * int64 targets, and the int64 lengths of both. The mean is over sequences, each divided by the
 * length of its target. A target that cannot fit gives +inf, or 0 with `zero_infinity`, and no
 * gradient. */
Function* sp_create_ctc_loss(int64_t blank, sp_Reduction reduction, bool zero_infinity);

END_PUBLIC
