#include "Optimizer.h"

#include "Kernels/Pool.h"
#include "Kernels/Strips.h"
#include "Kernels/Update.h"
#include "Executor.h"

#include <math.h>
#include <stdatomic.h>

typedef struct {
    int64_t steps;
    void* moments[MAX_MOMENTS]; /* NULL stands for zeros */
    bool has_velocity;          /* SGD has taken a step with momentum */
    /* During an update: */
    const void* gradient;
    const Row_set* rows; /* NULL if the gradient is dense */
} State;

/* The parameters' lock guards the states too. */
struct optimizer {
    Parameters_ptr parameters;
    LIST(State) states;
    atomic_bool diverged;
};

Optimizer_ptr create_optimizer(Parameters_ptr parameters) {
    if (!parameters) return REFUSE("expected parameters, got NULL");
    Optimizer_ptr optimizer = allocate(1, sizeof *optimizer);
    if (optimizer) optimizer->parameters = share_parameters(parameters);
    return optimizer;
}

bool sp_has_diverged(Optimizer_ptr optimizer) {
    return optimizer && atomic_exchange(&optimizer->diverged, false);
}

void free_optimizer(Optimizer_ptr optimizer) {
    if (!optimizer) return;
    for (int i = 0; i < optimizer->states.count; i++)
        for (int m = 0; m < MAX_MOMENTS; m++) release(optimizer->states.items[i].moments[m]);
    free_parameters(optimizer->parameters);
    release(optimizer->states.items);
    release(optimizer);
}

/* Takes the write lock, with a state for every parameter and no gradient in any. */
static Status open_states(Optimizer_ptr optimizer) {
    REQUIRE(optimizer, "expected an optimizer, got NULL");
    TRY(begin_writing(&optimizer->parameters->lock));
    const int64_t count = optimizer->parameters->entries.count;
    if (reserve(&optimizer->states.items, &optimizer->states.capacity, count, sizeof(State))) {
        end_writing(&optimizer->parameters->lock);
        return STATUS_NO_MEMORY;
    }
    optimizer->states.count = count;
    for (int i = 0; i < count; i++)
        optimizer->states.items[i].gradient = optimizer->states.items[i].rows = NULL;
    return STATUS_OK;
}

static Status close_states(Optimizer_ptr optimizer, Status status) {
    end_writing(&optimizer->parameters->lock);
    return status;
}

static Status ensure_moment(Optimizer_ptr optimizer, int parameter, int moment) {
    void** cells = &optimizer->states.items[parameter].moments[moment];
    if (!*cells)
        *cells = allocate(1, shape_bytes(&optimizer->parameters->entries.items[parameter]->shape));
    return *cells ? STATUS_OK : STATUS_NO_MEMORY;
}

static double squared_norm(const State* state, const Shape* shape) {
    if (!state->rows) return sum_of_squares(shape->dtype, state->gradient, shape_cells(shape));
    const int64_t width = span_cells(shape, 1, shape->rank);
    double sum = 0;
    for (int64_t i = 0; i < state->rows->count; i++)
        sum += sum_of_squares(shape->dtype,
                              cell_at(state->gradient, shape->dtype, state->rows->rows[i] * width),
                              width);
    return sum;
}

static void update_parameter(State* state, const Parameter* parameter, Optimizer_settings settings,
                             double scale) {
    const Shape* shape = &parameter->shape;
    const double t = (double) ++state->steps;
    if (!parameter->decays) settings.weight_decay = 0;
    Update update = {.settings = settings,
                     .dtype = shape->dtype,
                     .weights = parameter->cells,
                     .gradient = state->gradient,
                     .scale = scale,
                     .first = !state->has_velocity,
                     .step_size = settings.lr / (1 - pow(settings.beta1, t)),
                     .unbias = 1 / sqrt(1 - pow(settings.beta2, t))};
    state->has_velocity |= settings.momentum != 0;
    memcpy(update.moments, state->moments, sizeof update.moments);
    const bool idle_rows_rest = settings.sparse || (settings.method == METHOD_SGD &&
                                                    !settings.momentum && !settings.weight_decay);
    if (!state->rows || !idle_rows_rest) {
        parallel_ranges(shape_cells(shape), 2, update_cells, &update);
        return;
    }
    const int64_t width = span_cells(shape, 1, shape->rank);
    for (int64_t i = 0; i < state->rows->count; i++)
        update_cells(&update, state->rows->rows[i] * width, width);
}

static Status check_groups(const sp_Groups* groups) {
    REQUIRE(groups && groups->count > 0 && groups->settings,
            "expected the settings of SGD, Adam or AdamW");
    for (int i = 0; i < groups->count; i++)
        REQUIRE((unsigned) groups->settings[i].method <= METHOD_ADAMW,
                "expected the settings of SGD, Adam or AdamW");
    for (int i = 0; i < groups->parameter_count; i++)
        REQUIRE(groups->group_of && groups->group_of[i] >= 0 && groups->group_of[i] < groups->count,
                "parameter %d is in none of the %d groups", i, groups->count);
    return STATUS_OK;
}

static const Optimizer_settings* settings_of(const sp_Groups* groups, int parameter) {
    return &groups->settings[parameter < groups->parameter_count ? groups->group_of[parameter] : 0];
}

static int moment_count(const Optimizer_settings* settings) {
    return settings->method == METHOD_SGD ? settings->momentum != 0 : 2 + settings->amsgrad;
}

/* Whatever can fail comes before the first change. */
static Status update(Optimizer_ptr optimizer, const sp_Groups* groups) {
    TRY(check_groups(groups));
    Parameters_ptr parameters = optimizer->parameters;
    const double limit = groups->settings->max_grad_norm;
    double squares = 0;
    for (int i = 0; i < optimizer->states.count; i++) {
        const State* state = &optimizer->states.items[i];
        if (!state->gradient) continue;
        for (int m = 0; m < moment_count(settings_of(groups, i)); m++)
            TRY(ensure_moment(optimizer, i, m));
        TRY(house_cells(parameters, parameters->entries.items[i], 0));
        if (limit > 0) squares += squared_norm(state, &parameters->entries.items[i]->shape);
    }
    optimizer->diverged = !isfinite(squares);
    REQUIRE(isfinite(squares),
            "max_grad_norm: the norm of the gradients is %s, so the step was not taken",
            isnan(squares) ? "NaN" : "infinite");
    const double room = limit > 0 ? limit / (sqrt(squares) + 1e-6) : 1;
    for (int i = 0; i < optimizer->states.count; i++) {
        Parameter* parameter = parameters->entries.items[i];
        if (!optimizer->states.items[i].gradient) continue;
        const Optimizer_settings* settings = settings_of(groups, i);
        const double scale = (room > 1 ? 1 : room) * (settings->maximize ? -1 : 1);
        update_parameter(&optimizer->states.items[i], parameter, *settings, scale);
        note_change(parameters, parameter);
    }
    return STATUS_OK;
}

static Status update_from(Optimizer_ptr optimizer, const sp_Groups* groups, const Program* program,
                          const Workspace* workspace) {
    TRY(open_states(optimizer));
    for (int i = 0; i < program->wrt.count; i++) {
        State* state = &optimizer->states.items[program->wrt.items[i].parameter];
        state->gradient = workspace->own_gradients[i];
        if (program->wrt.items[i].sparse) state->rows = &workspace->row_sets[i];
    }
    return close_states(optimizer, update(optimizer, groups));
}

Status sp_step_in_groups(Optimizer_ptr optimizer, const sp_Groups* groups, Program_ptr program,
                         const Shape* shapes, void* const* buffers) {
    REQUIRE(optimizer && program && program->parameters == optimizer->parameters,
            "expected an optimizer and a program of the same parameters");
    Workspace* workspace = borrow_workspace(program);
    if (!workspace) return STATUS_NO_MEMORY;
    Status status = execute(program, workspace, shapes, buffers, true, NULL);
    if (!status) status = update_from(optimizer, groups, program, workspace);
    return_workspace(program, workspace);
    return status;
}

Status sp_apply_in_groups(Optimizer_ptr optimizer, const sp_Groups* groups, int count,
                          void* const* gradients) {
    TRY(open_states(optimizer));
    const Status status = check_parameter_count(optimizer->parameters, count, gradients);
    for (int i = 0; !status && i < count; i++) optimizer->states.items[i].gradient = gradients[i];
    return close_states(optimizer, status ? status : update(optimizer, groups));
}

Status step_optimizer(Optimizer_ptr optimizer, const Optimizer_settings* settings,
                      Program_ptr program, const Shape* shapes, void* const* buffers) {
    const sp_Groups one = {.count = 1, .settings = settings};
    return sp_step_in_groups(optimizer, &one, program, shapes, buffers);
}

Status apply_gradients(Optimizer_ptr optimizer, const Optimizer_settings* settings, int count,
                       void* const* gradients) {
    const sp_Groups one = {.count = 1, .settings = settings};
    return sp_apply_in_groups(optimizer, &one, count, gradients);
}

static Status exchange_state(Optimizer_ptr optimizer, int count, int64_t* steps,
                             void* const* moments, bool writing) {
    TRY(check_parameter_count(optimizer->parameters, count, steps ? moments : NULL));
    for (int i = 0; writing && i < count * MAX_MOMENTS; i++) {
        REQUIRE(steps[i / MAX_MOMENTS] >= 0 && steps[i / MAX_MOMENTS] < INT64_MAX / 2,
                "a count of steps is out of range");
        if (moments[i]) TRY(ensure_moment(optimizer, i / MAX_MOMENTS, i % MAX_MOMENTS));
    }
    for (int i = 0; i < count; i++) {
        State* state = &optimizer->states.items[i];
        const int64_t bytes = shape_bytes(&optimizer->parameters->entries.items[i]->shape);
        if (writing) state->has_velocity = steps[i] > 0 && moments[i * MAX_MOMENTS];
        if (writing)
            state->steps = steps[i];
        else
            steps[i] = state->steps;
        for (int m = 0; m < MAX_MOMENTS; m++) {
            void *theirs = moments[i * MAX_MOMENTS + m], *ours = state->moments[m];
            void *target = writing ? ours : theirs, *source = writing ? theirs : ours;
            if (target && source)
                memcpy(target, source, bytes);
            else if (target)
                memset(target, 0, bytes);
        }
    }
    return STATUS_OK;
}

Status read_optimizer_state(Optimizer_ptr optimizer, int count, int64_t* steps,
                            void* const* moments) {
    TRY(open_states(optimizer));
    return close_states(optimizer, exchange_state(optimizer, count, steps, moments, false));
}

Status write_optimizer_state(Optimizer_ptr optimizer, int count, const int64_t* steps,
                             void* const* moments) {
    TRY(open_states(optimizer));
    return close_states(optimizer,
                        exchange_state(optimizer, count, (int64_t*) steps, moments, true));
}

static Status exchange_moment(Optimizer_ptr optimizer, int index, int moment, int64_t first,
                              int64_t count, void* cells, bool writing) {
    REQUIRE(index >= 0 && index < optimizer->states.count && moment >= 0 && moment < MAX_MOMENTS,
            "there is no moment %d of parameter %d", moment, index);
    const Shape* shape = &optimizer->parameters->entries.items[index]->shape;
    REQUIRE(cells && first >= 0 && count >= 0 && count <= shape_cells(shape) - first,
            "expected a buffer for some cells of shape %s", shape_text(shape).text);
    State* state = &optimizer->states.items[index];
    const int64_t bytes = count * cell_size(shape->dtype);
    if (writing) {
        TRY(ensure_moment(optimizer, index, moment));
        memcpy(cell_at(state->moments[moment], shape->dtype, first), cells, bytes);
        state->has_velocity = state->steps > 0;
    } else if (state->moments[moment]) {
        memcpy(cells, cell_at(state->moments[moment], shape->dtype, first), bytes);
    } else {
        memset(cells, 0, bytes);
    }
    return STATUS_OK;
}

Status sp_exchange_moment(Optimizer_ptr optimizer, int index, int moment, int64_t first,
                          int64_t count, void* cells, bool writing) {
    TRY(open_states(optimizer));
    return close_states(optimizer,
                        exchange_moment(optimizer, index, moment, first, count, cells, writing));
}
