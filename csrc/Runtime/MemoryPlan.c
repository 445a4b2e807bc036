/* Gives each value in the arena a slot, by lifetime, over forward and backward together. A run
 * makes each slot as large as its largest tenant, so new sizes only move offsets. */
#include "Schedule.h"

#include <limits.h>

enum { FOREVER = INT_MAX, UNPLACED = -1, SIZE_CLASSES = 65, CANDIDATES = 8 };

typedef struct {
    int64_t estimate;
    int next; /* in a list of free slots, or of those that one step frees */
} Slot;

typedef struct {
    Slot* slots;
    int* freed_by;          /* each step's list */
    int free[SIZE_CLASSES]; /* a list for each power of two, the last freed and warmest first */
} Planner;

/* Lets the first output of a step take over an input that dies there. */
static void work_in_place(Program* program, int index) {
    const Step* step = &program->steps.items[index];
    const int* operands = program->operands.items + step->operands;
    for (int i = 0; step->in_place && i < step->input_count; i++) {
        Value* input = owner_of(program, operands[i]);
        Value* output = owner_of(program, operands[step->input_count]);
        if (!(step->in_place & input_bit(i)) || input->home != HOME_ARENA ||
            output->home != HOME_ARENA || input->last_step != index)
            continue;
        bool read_otherwise = false; /* as in a function of x and x where only one may be lost */
        for (int j = 0; j < step->input_count; j++)
            read_otherwise |=
                !(step->in_place & input_bit(j)) && owner_of(program, operands[j]) == input;
        if (read_otherwise) continue;
        input->last_step = output->last_step;
        output->owner = input->owner;
        return;
    }
}

/* An output is computed straight into the caller's buffer, unless it has another home. */
static Status deliver_outputs(Program* program) {
    for (int i = 0, copy; i < program->outputs.count; i++) {
        const int node = program->outputs.items[i];
        Value* owner = owner_of(program, node);
        if (owner->home == HOME_ARENA) {
            owner->home = HOME_OPERAND;
            owner->place = first_output(program) + i;
            continue;
        }
        TRY(add_value(program, node, HOME_OPERAND, first_output(program) + i, &copy));
        TRY(add_chore(program, node,
                      (Target){.mode = GRADIENT_WRITE, .value = copy, .row_set = NONE}));
    }
    return STATUS_OK;
}

static int size_class(int64_t bytes) {
    return bytes > 1 ? 64 - __builtin_clzll(bytes - 1) : 0;
}

/* Takes a free slot of the value's class: one of its very size if that is near the top. */
static int take_slot(Program* program, Planner* planner, int64_t estimate) {
    int *head = &planner->free[size_class(estimate)], *link = head;
    for (int i = 0; i < CANDIDATES && *link != NONE && planner->slots[*link].estimate != estimate;
         i++)
        link = &planner->slots[*link].next;
    if (*link == NONE || planner->slots[*link].estimate != estimate) link = head;
    if (*link == NONE) return program->slot_count++;
    const int slot = *link;
    *link = planner->slots[slot].next;
    return slot;
}

static void place(Program* program, Planner* planner, int id) {
    Value* value = id == NONE ? NULL : owner_of(program, id);
    if (!value || value->home != HOME_ARENA || value->place != UNPLACED) return;
    value->place = take_slot(program, planner, value->estimate);
    Slot* slot = &planner->slots[value->place];
    slot->estimate = greater(slot->estimate, value->estimate);
    slot->next = planner->freed_by[value->last_step];
    planner->freed_by[value->last_step] = value->place;
}

static void assign_slots(Program* program, Planner* planner) {
    for (int i = 0; i < SIZE_CLASSES; i++) planner->free[i] = NONE;
    for (int i = 0; i < program->steps.count; i++) planner->freed_by[i] = NONE;
    for (int i = 0; i < program->values.count; i++)
        if (program->values.items[i].home == HOME_ARENA) program->values.items[i].place = UNPLACED;
    for (int index = 0; index < program->steps.count; index++) {
        const Step* step = &program->steps.items[index];
        place(program, planner, step->saved);
        for (int i = 0; i < step->output_count; i++)
            place(program, planner,
                  program->operands.items[step->operands + step->input_count + i]);
        for (int i = 0; step->targets != NONE && i < step->input_count; i++)
            place(program, planner, program->targets.items[step->targets + i].value);
        for (int slot = planner->freed_by[index], next; slot != NONE && !program->options.no_reuse;
             slot = next) {
            int* head = &planner->free[size_class(planner->slots[slot].estimate)];
            next = planner->slots[slot].next;
            planner->slots[slot].next = *head;
            *head = slot;
        }
    }
}

Status plan_memory(Program* program) {
    for (int i = 0; i < program->outputs.count; i++)
        owner_of(program, program->outputs.items[i])->last_step = FOREVER;
    for (int index = 0; index < program->steps.count && !program->options.no_reuse; index++)
        work_in_place(program, index);
    TRY(deliver_outputs(program));
    for (int i = 0; i < program->values.count; i++)
        program->values.items[i].owner = owner_of(program, i)->owner;

    Planner planner = {.slots = allocate(program->values.count, sizeof(Slot)),
                       .freed_by = allocate(program->steps.count, sizeof(int))};
    const bool ready = planner.slots && planner.freed_by;
    if (ready) assign_slots(program, &planner);
    release(planner.slots);
    release(planner.freed_by);
    return ready ? STATUS_OK : STATUS_NO_MEMORY;
}
