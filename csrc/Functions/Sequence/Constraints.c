#include "Constraints.h"

/* A list costs about as much as a column of the block when it is this much shorter. */
enum { SPARSE = 8 };

static void sort_targets(Constraints* self) {
    int32_t* next = self->sources;
    for (int32_t to = 0; to < self->labels; to++) {
        int64_t count = 0;
        for (int32_t from = 0; from < self->labels; from++) count += may_follow(self, from, to);
        if (count > self->labels / SPARSE + 1) {
            self->open[self->open_count++] = to;
            continue;
        }
        self->closed[self->closed_count++] = to;
        for (int32_t from = 0; from < self->labels; from++)
            if (may_follow(self, from, to)) *next++ = from;
        *next++ = -1;
    }
}

static void find_feeders(Constraints* self) {
    for (int32_t from = 0; from < self->labels; from++) {
        int64_t count = 0;
        for (int64_t i = 0; i < self->open_count; i++)
            count += may_follow(self, from, self->open[i]);
        if (count == 0) continue;
        self->feeds_all[self->feeder_count] = count == self->open_count;
        self->feeders[self->feeder_count++] = from;
    }
}

Constraints sort_constraints(Carver* carver, int64_t labels, const bool* allowed) {
    const int64_t side = labels + 1;
    Constraints self = {.labels = labels};
    self.follows = carve(carver, side * side, sizeof(bool));
    self.open = carve(carver, labels, sizeof(int32_t));
    self.feeders = carve(carver, labels, sizeof(int32_t));
    self.closed = carve(carver, labels, sizeof(int32_t));
    self.feeds_all = carve(carver, labels, sizeof(bool));
    self.sources = carve(carver, labels * (labels / SPARSE + 2), sizeof(int32_t));
    if (!carver->block) return self;
    for (int64_t to = 0; to < side; to++)
        for (int64_t from = 0; from < side; from++)
            self.follows[to * side + from] = allowed[from * side + to];
    sort_targets(&self);
    find_feeders(&self);
    return self;
}

Constraints no_constraints(Carver* carver, int64_t labels) {
    Constraints self = {.labels = labels, .open_count = labels, .feeder_count = labels};
    self.open = carve(carver, labels, sizeof(int32_t));
    self.feeders = self.open;
    self.feeds_all = carve(carver, labels, sizeof(bool));
    for (int64_t label = 0; carver->block && label < labels; label++) {
        self.open[label] = label;
        self.feeds_all[label] = true;
    }
    return self;
}
