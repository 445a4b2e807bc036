/* Functions of a sequence that comes piece by piece. They run forward only, and only with a state:
 * see Runtime/State.h. Each call returns a new function, or NULL; free it with free_function. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

/* Of x (tokens, ...): each token's int64 position, going on from the state's length. */
Function* sp_create_cached_positions(void);

/* Of q (..., tokens, heads·d), k (..., tokens, kv_heads·d) and v (..., tokens, kv_heads·e): adds k
 * and v to the state, and attends to all that it then holds, scaling by 1/√d. Each head of k and v
 * serves heads/kv_heads neighbours of q. If `causal`, a token sees none that come after it, and its
 * result is bitwise the same however the sequence is cut. */
Function* sp_create_cached_attention(int64_t heads, int64_t kv_heads, bool causal);

END_PUBLIC
