/* Cell-by-cell functions of several inputs, which broadcast as in NumPy. Each call returns a new
 * function, or NULL; free it with free_function. */
#pragma once

#include "../Graph/Function.h"
#include "../Kernels/Combinator.h"

BEGIN_PUBLIC

/* Of two inputs. The combinator is add, subtract, multiply, divide, max, min, pow or greater. */
Function* create_arithmetic(Combinator combinator);

/* Of a condition, of any Dtype, and two choices. The one not chosen leaves no trace. */
Function* create_where(void);

enum { MAX_CHAIN_INPUTS = 8, MAX_CHAIN_LINKS = 16 };

/* One function in a chain. Its operands are numbered: the chain's inputs, then its earlier links.
 * A comparison gives a real 1 or 0 here. A where takes two Links and one number: the first has its
 * condition and first choice, and the next, with the same function, its second choice. */
typedef struct {
    const Function* function; /* one of those, arithmetic, or a built-in of one cell; borrowed */
    int operands[2];
} Link;

/* Runs the links over inputs of one shape, or scalars, in a single pass over memory, and gives the
 * last link's value. The gradient recomputes the links instead of storing them. */
Function* create_chain(int input_count, const Link* links, int link_count);

END_PUBLIC
