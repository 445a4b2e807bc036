#include "State.h"

#include "Cache.h"

#include <stdatomic.h>

typedef struct {
    Shape page;
    LIST(void*) pages;
} Cache;

struct sp_state {
    atomic_bool busy;
    _Atomic int64_t length;
    LIST(Cache) caches; /* in the order that a run asks for them */

    /* While a piece is open: */
    int64_t piece, caches_used;
    sp_State_ptr outer; /* that of a run which this one is inside */
};

enum { UNPLACED = -1 };

static _Thread_local sp_State_ptr lent;

static Status acquire(sp_State_ptr state) {
    REQUIRE(state, "expected a state, got NULL");
    REQUIRE(!atomic_exchange(&state->busy, true),
            "state: a run is using it; give each thread a state of its own");
    return STATUS_OK;
}

static Status grow(Cache* cache, int64_t tokens) {
    while (cache->pages.count < divide_up(tokens, PAGE_TOKENS)) {
        void* page = allocate(1, shape_bytes(&cache->page));
        if (page && !APPEND(cache->pages, page)) continue;
        release(page);
        return STATUS_NO_MEMORY;
    }
    return STATUS_OK;
}

static Status copy_caches(sp_State_ptr copy, sp_State_ptr state) {
    copy->length = state->length;
    for (int64_t i = 0; i < state->caches.count; i++) {
        const Cache* source = &state->caches.items[i];
        TRY(APPEND(copy->caches, (Cache){.page = source->page}));
        Cache* target = &copy->caches.items[i];
        TRY(grow(target, lesser(state->length, source->pages.count * PAGE_TOKENS)));
        for (int64_t page = 0; page < target->pages.count; page++)
            memcpy(target->pages.items[page], source->pages.items[page],
                   shape_bytes(&source->page));
    }
    return STATUS_OK;
}

static void drop_pages(Cache* cache) {
    while (cache->pages.count > 0) release(cache->pages.items[--cache->pages.count]);
}

sp_State_ptr sp_create_state(void) {
    return allocate(1, sizeof(struct sp_state));
}

sp_State_ptr sp_copy_state(sp_State_ptr state) {
    if (acquire(state)) return NULL;
    sp_State_ptr copy = sp_create_state();
    const Status status = copy ? copy_caches(copy, state) : STATUS_NO_MEMORY;
    state->busy = false;
    if (status) sp_free_state(copy);
    return status ? NULL : copy;
}

void sp_free_state(sp_State_ptr state) {
    if (!state) return;
    for (int64_t i = 0; i < state->caches.count; i++) {
        drop_pages(&state->caches.items[i]);
        release(state->caches.items[i].pages.items);
    }
    release(state->caches.items);
    release(state);
}

Status sp_reset_state(sp_State_ptr state) {
    TRY(acquire(state));
    state->length = 0;
    state->busy = false;
    return STATUS_OK;
}

int64_t sp_state_length(sp_State_ptr state) {
    return state ? state->length : 0;
}

Status sp_begin_piece(sp_State_ptr state) {
    TRY(acquire(state));
    state->piece = UNPLACED;
    state->caches_used = 0;
    state->outer = lent;
    lent = state;
    return STATUS_OK;
}

void sp_end_piece(sp_State_ptr state, bool keep) {
    if (!state || state != lent) return;
    if (keep && state->piece != UNPLACED) state->length += state->piece;
    lent = state->outer;
    state->busy = false;
}

Status place_piece(int64_t tokens, int64_t* first) {
    REQUIRE(lent, "it needs a run that has a state");
    if (lent->piece == UNPLACED) lent->piece = tokens;
    REQUIRE(lent->piece == tokens,
            "expected %" PRId64 " tokens, as elsewhere in this piece, got %" PRId64, lent->piece,
            tokens);
    *first = lent->length;
    return STATUS_OK;
}

Status next_cache(const Shape* page, void* const** pages) {
    if (lent->caches_used == lent->caches.count) TRY(APPEND(lent->caches, (Cache){0}));
    Cache* cache = &lent->caches.items[lent->caches_used++];
    if (!same_shape(&cache->page, page)) {
        REQUIRE(lent->length == 0, "the state holds keys of another batch size or width; reset it");
        drop_pages(cache);
        cache->page = *page;
    }
    TRY(grow(cache, add_sizes(lent->length, lent->piece)));
    *pages = cache->pages.items;
    return STATUS_OK;
}
