#include "Pool.h"

#include "Platform/System.h"
#include "Tensor/Support.h"
#include "Cpu.h"

#include <stdatomic.h>

/* Less work than this is done before a second core has woken; or, if it is still spinning, before
 * it has fetched its share of the data. */
static const double WAKING_CYCLES = 120e3, SHARING_CYCLES = 30e3;
static const double RANGE_CYCLES = 16e3;
/* Long enough to bridge the Python between two training steps. */
static const double SPIN_SECONDS = 300e-6;

/* Each thread starts on its own share of the chunks, so that successive jobs find their data in the
 * same cache, and then helps with the others' shares. */
typedef struct {
    _Alignas(ALIGNMENT) _Atomic int64_t next;
    int64_t end;
} Share;

static struct {
    Share shares[MAX_THREADS];
    Task task;
    const void* context;
    int team;           /* threads in the current job, the caller included */
    atomic_int workers; /* threads started */
    atomic_int size;    /* 0 until first asked for */
    atomic_bool taken;  /* a caller owns the fields above */
    atomic_bool open;   /* workers may join the job */
    atomic_int inside;  /* workers that may be reading the job */
    atomic_int sleepers;
    _Alignas(ALIGNMENT) atomic_uint jobs;
    Mutex mutex;
    Condition wake;
} pool = {.mutex = NEW_MUTEX, .wake = NEW_CONDITION};

/* One turn of a wait. It yields now and then, in case the awaited thread needs this core. */
static void relax(unsigned turn) {
    if (turn % 256 == 0) yield_core();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void run_shares(int member) {
    for (int i = 0; i < pool.team; i++) {
        Share* share = &pool.shares[(member + i) % pool.team];
        for (int64_t chunk; (chunk = share->next++) < share->end;) pool.task(pool.context, chunk);
    }
}

static void await_job(unsigned seen, bool spin) {
    const double deadline = monotonic_seconds() + SPIN_SECONDS;
    for (unsigned turn = 1; spin && (turn % 64 || monotonic_seconds() < deadline); turn++) {
        if (pool.jobs != seen) return;
        relax(turn);
    }
    lock_mutex(&pool.mutex);
    pool.sleepers++;
    while (pool.jobs == seen) await_condition(&pool.wake, &pool.mutex);
    pool.sleepers--;
    unlock_mutex(&pool.mutex);
}

static void* serve(void* argument) {
    const int member = (int) (intptr_t) argument;
    for (;;) {
        const unsigned seen = pool.jobs;
        pool.inside++;
        if (pool.open && member < pool.team) run_shares(member);
        pool.inside--;
        await_job(seen, member < pool.size);
    }
    return NULL;
}

/* Workers do not survive a fork; the child starts its own when it needs them. */
static void reset_in_child(void) {
    pool.workers = 0;
    pool.inside = 0;
    pool.sleepers = 0;
    pool.taken = false;
    pool.open = false;
    pool.mutex = (Mutex) NEW_MUTEX;
    pool.wake = (Condition) NEW_CONDITION;
}

__attribute__((constructor)) static void watch_forks(void) {
    around_fork(NULL, NULL, reset_in_child);
}

/* Starts what workers it can. */
static void hire(int wanted) {
    while (pool.workers < wanted && start_thread(serve, (void*) (intptr_t) (pool.workers + 1)))
        pool.workers++;
}

int get_num_threads(void) {
    int unset = 0;
    if (!pool.size) atomic_compare_exchange_strong(&pool.size, &unset, default_thread_count());
    return pool.size;
}

Status set_num_threads(int count) {
    REQUIRE(count >= 1 && count <= MAX_THREADS, "expected 1 to %d threads, got %d", MAX_THREADS,
            count);
    pool.size = count;
    return STATUS_OK;
}

/* Jobs that come in quick succession repay the waking together. */
static bool follows_another(void) {
    static _Thread_local double last;
    const double before = last;
    last = monotonic_seconds();
    return last - before < SPIN_SECONDS;
}

bool worth_sharing(double cycles) {
    if (cycles < SHARING_CYCLES || cycles >= WAKING_CYCLES) return cycles >= WAKING_CYCLES;
    return pool.sleepers < pool.workers || (get_num_threads() > 1 && follows_another());
}

void parallel_for(int64_t chunks, double cycles, Task task, const void* context) {
    const int team = worth_sharing(cycles) ? lesser(chunks, get_num_threads()) : 1;
    if (team <= 1 || pool.taken || atomic_exchange(&pool.taken, true)) {
        for (int64_t chunk = 0; chunk < chunks; chunk++) task(context, chunk);
        return;
    }
    if (pool.workers < team - 1) hire(team - 1);
    pool.task = task;
    pool.context = context;
    pool.team = team;
    for (int member = 0; member < team; member++) {
        pool.shares[member].next = chunks * member / team;
        pool.shares[member].end = chunks * (member + 1) / team;
    }
    pool.open = true;
    pool.jobs++;
    if (pool.sleepers) {
        lock_mutex(&pool.mutex);
        wake_all(&pool.wake);
        unlock_mutex(&pool.mutex);
    }
    run_shares(0);
    pool.open = false;
    for (unsigned turn = 1; pool.inside; turn++) relax(turn);
    pool.taken = false;
}

typedef struct {
    Range_task task;
    const void* context;
    int64_t items, length;
} Ranges;

static void run_range(const void* context, int64_t chunk) {
    const Ranges* ranges = context;
    const int64_t first = chunk * ranges->length;
    ranges->task(ranges->context, first, lesser(ranges->length, ranges->items - first));
}

void parallel_ranges(int64_t items, double cycles_each, Range_task task, const void* context) {
    const double cycles = items * cycles_each;
    if (!worth_sharing(cycles)) {
        if (items > 0) task(context, 0, items);
        return;
    }
    int64_t length = 1 + (int64_t) (RANGE_CYCLES / cycles_each);
    if (length > ALIGNMENT) length -= length % ALIGNMENT; /* whole vectors and cache lines */
    const Ranges ranges = {.task = task, .context = context, .items = items, .length = length};
    parallel_for(divide_up(items, length), cycles, run_range, &ranges);
}
