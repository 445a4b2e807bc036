/* x while the turn is true, and otherwise zeros. */
#pragma once

#include "../Graph/Function.h"

BEGIN_PUBLIC

typedef struct switch_function {
    Function function;
    bool turn; /* change it with set_turn */
} Switch;

typedef Switch* Switch_ptr;

/* The caller frees what each returns; NULL means failure. `value` is the output. */
Switch_ptr create_switch(bool turn);
void free_switch(Switch_ptr function);
Tensor_ptr calculate_switch(const void* function, const Tensor* tensor);
Tensor_ptr derivative_switch(const void* function, const Tensor* value, const Tensor* backward);

/* Safe at any time. A run reads the turn once, as it begins. */
void set_turn(Switch_ptr function, bool turn);

END_PUBLIC
