/* The loader of saved programs, on the samples in tests/fixtures/programs and on mutations of them.
 * Set SEQUENCEPROCESSING_FUZZ_SECONDS to go on mutating for that long on each instruction set. */
#include "Files/Source.h"
#include "Kernels/Cpu.h"
#include "Kernels/Strips.h"
#include "check.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const char* const SAMPLES[] = {"tagger",      "decoder",      "loops",  "starlang",
                                      "elementwise", "structure",    "neural", "sequence",
                                      "window",      "disentangled", "bag"};

typedef struct {
    char* bytes;
    int64_t size;
} File;

static File read_sample(const char* name) {
    char path[64];
    snprintf(path, sizeof path, "tests/fixtures/programs/%s.safetensors", name);
    FILE* stream = fopen(path, "rb");
    if (!CHECK(stream)) exit(1);
    fseek(stream, 0, SEEK_END);
    File file = {.size = ftell(stream)};
    file.bytes = malloc(file.size);
    rewind(stream);
    CHECK(fread(file.bytes, file.size, 1, stream) == 1);
    fclose(stream);
    return file;
}

static int64_t* index_of(File file) {
    return (int64_t*) (file.bytes + 8 + *(int64_t*) file.bytes);
}

/* Makes the checksum right again, as one who meant harm would. */
static void seal(File file) {
    int64_t* index = index_of(file);
    const char* first = (const char*) (index + HEAD_WORDS);
    index[WORD_CHECKSUM] = extend_crc(0, first, file.bytes + file.size - first);
}

/* Counting an empty axis as 1, since loops may still go over the others. */
static bool is_small(const Shape* shape) {
    int64_t cells = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        cells = multiply_sizes(cells, greater(shape->size[axis], 1));
    return cells <= 1 << 14;
}

/* Every open size is 2 and every integer 1, which suits ids and lengths alike. */
static Status run_small(sp_Saved_ptr saved, Shape* shapes, Tensor_ptr* tensors) {
    const Program_ptr program = sp_saved_program(saved);
    const int inputs = sp_saved_input_count(saved);
    for (int i = 0; i < inputs; i++) {
        shapes[i] = *sp_saved_input_shape(saved, i);
        for (int axis = 0; axis < shapes[i].rank; axis++)
            if (shapes[i].size[axis] < 0) shapes[i].size[axis] = 2;
    }
    Footprint footprint;
    TRY(measure_program(program, shapes, &footprint));
    REQUIRE(add_sizes(footprint.arena_without_reuse, footprint.cache) <= 1 << 23, "too large");
    for (int i = 0; i < program_operand_count(program); i++)
        REQUIRE(is_small(&shapes[i]), "too large");
    for (int i = 0; i < inputs; i++) {
        if (!(tensors[i] = random_tensor(shapes[i]))) return last_status();
        if (shapes[i].dtype == DTYPE_INT64) TRY(fill_tensor(tensors[i], 1));
    }
    sp_State_ptr state = sp_create_state();
    if (!state) return last_status();
    CHECK(!sp_begin_piece(state));
    const Status status = run_program(program, tensors, NULL, tensors + inputs, NULL);
    sp_end_piece(state, !status);
    sp_free_state(state);
    return status;
}

static Status load_and_run(File file, sp_Precision precision) {
    sp_Saved_ptr saved = sp_load_program_from_memory(file.bytes, file.size, precision);
    if (!saved) return CHECK(last_status()) ? last_status() : STATUS_BAD_VALUE;
    const int count = sp_saved_input_count(saved) + sp_saved_output_count(saved);
    Shape* shapes = calloc(count, sizeof *shapes);
    Tensor_ptr* tensors = calloc(count, sizeof *tensors);
    const Status status = run_small(saved, shapes, tensors);
    for (int i = 0; i < count; i++) free_tensor(tensors[i]);
    free(shapes);
    free(tensors);
    sp_free_saved(saved);
    return status;
}

TEST(the_checksum_is_zlibs) {
    CHECK(extend_crc(0, "123456789", 9) == 0xcbf43926);
    CHECK(extend_crc(extend_crc(0, "123", 3), "456789", 6) == 0xcbf43926);
}

TEST(a_saved_program_names_its_inputs) {
    sp_Saved_ptr saved =
        sp_load_program("tests/fixtures/programs/tagger.safetensors", SP_PRECISION_FULL);
    if (!CHECK(saved)) return;
    CHECK(sp_saved_input_count(saved) == 2 && sp_saved_output_count(saved) == 2);
    CHECK(!strcmp(sp_saved_input_name(saved, 1), "lengths"));
    CHECK(sp_saved_input_shape(saved, 0)->dtype == DTYPE_INT64);
    CHECK(!sp_saved_input_name(saved, 2) && said("no input 2"));
    sp_free_saved(saved);
    CHECK(!sp_load_program("tests/fixtures/programs/absent", SP_PRECISION_FULL) &&
          said("absent: No such"));
    CHECK(!sp_load_program("tests/fixtures/programs", SP_PRECISION_FULL) && said("directory"));
    CHECK(!sp_load_program("Makefile", SP_PRECISION_FULL) && said("not a saved program"));
    CHECK(!sp_load_program("tests/fixtures/programs/tagger.safetensors", 7) && said("precision"));
}

TEST(each_sample_runs_in_each_precision) {
    for (int i = 0; i < COUNT(SAMPLES); i++) {
        const File file = read_sample(SAMPLES[i]);
        for (int precision = 0; precision <= SP_PRECISION_INT8; precision++)
            CHECK(!load_and_run(file, precision));
        free(file.bytes);
    }
}

TEST(a_damaged_program_is_refused) {
    const File file = read_sample("tagger");
    const int64_t start = (char*) index_of(file) - file.bytes;
    for (int64_t size = 0; size < file.size; size += 61)
        CHECK(!sp_load_program_from_memory(file.bytes, size, 0) && said("cut short"));
    for (int64_t i = start; i < file.size; i += 13) {
        file.bytes[i] ^= 1 << i % 7;
        CHECK(!sp_load_program_from_memory(file.bytes, file.size, 0));
        file.bytes[i] ^= 1 << i % 7;
    }
    free(file.bytes);
}

TEST(loading_survives_each_failed_allocation) {
    for (int i = 0; i < 3; i++) {
        const File file = read_sample(SAMPLES[i]);
        long failing = 0;
        do {
            allocations = 0;
            failing_allocation = ++failing;
            const Status status = load_and_run(file, SP_PRECISION_INT8);
            CHECK(status == (allocations >= failing ? STATUS_NO_MEMORY : STATUS_OK));
            CHECK(live_allocations == 0);
        } while (allocations >= failing);
        failing_allocation = 0;
        CHECK(failing > 50);
        free(file.bytes);
    }
}

/* Arithmetic on a setting overflows at the ends of its range, which chance seldom finds. */
TEST(each_word_of_an_index_may_be_an_extreme) {
    for (int i = 0; active_isa == ISA_BASELINE && i < COUNT(SAMPLES); i++) {
        const File file = read_sample(SAMPLES[i]);
        int64_t* index = index_of(file);
        for (int64_t place = HEAD_WORDS; place < index[WORD_COUNT]; place++) {
            const int64_t word = index[place];
            for (int end = 0; end < 2; end++) {
                index[place] = end ? INT64_MAX : INT64_MIN;
                seal(file);
                load_and_run(file, SP_PRECISION_INT8);
                CHECK(live_allocations == 0);
            }
            index[place] = word;
        }
        free(file.bytes);
    }
}

static uint64_t fuzz_draws;

static int64_t below(int64_t end) {
    return scramble(++fuzz_draws) % end;
}

static int64_t awkward_word(void) {
    static const double REALS[] = {NAN, INFINITY, -INFINITY, -1, 0.5, 1, 1e-310, 1e308};
    int64_t word;
    if (below(4) == 0) {
        memcpy(&word, &REALS[below(COUNT(REALS))], sizeof word);
        return word;
    }
    const uint64_t near_power = ((uint64_t) 1 << below(64)) + below(3) - 1;
    return below(3) ? near_power : -near_power;
}

/* Mostly small changes to the index: a file that is still nearly right gets furthest. */
static void mutate(File file, int64_t count) {
    int64_t* index = index_of(file);
    const int64_t words = (file.bytes + file.size - (char*) index) / 8;
    const int64_t place = below(below(8) ? count : words);
    const int64_t other = below(count);
    const int64_t run = lesser(1 + below(12), count - greater(place, other));
    const int64_t old = index[place];
    const int64_t new = below(2) ? below(7) - 1 : awkward_word();
    switch (below(8)) {
    case 0: index[place] = (uint64_t) old + (below(2) ? 1 : -1); break;
    case 1: index[place] = below(10) - 2; break;
    case 2: index[place] = old ^ (uint64_t) 1 << below(64); break;
    case 3: index[place] = index[other]; break;
    case 4: memmove(index + place, index + other, 8 * greater(run, 0)); break;
    case 5: /* one size wherever it occurs nearby, so that shapes still agree */
        for (int64_t i = place; i < lesser(place + 60, count); i++)
            if (index[i] == old && below(4)) index[i] = new;
        break;
    default: index[place] = awkward_word();
    }
}

TEST(the_loader_survives_mutations) {
    const char* seconds = getenv("SEQUENCEPROCESSING_FUZZ_SECONDS");
    const time_t end = time(NULL) + (seconds ? atoi(seconds) : 0);
    File samples[COUNT(SAMPLES)];
    for (int i = 0; i < COUNT(SAMPLES); i++) samples[i] = read_sample(SAMPLES[i]);
    fuzz_draws = (uint64_t) active_isa << 48;
    long tried = 0;
    long ran = 0;
    for (; tried < 800 || (seconds && time(NULL) < end); tried++) {
        const File sample = samples[tried % COUNT(SAMPLES)];
        const File file = {.bytes = malloc(sample.size), .size = sample.size};
        memcpy(file.bytes, sample.bytes, sample.size);
        for (int n = below(3) ? 1 : 2 + below(3); n > 0; n--)
            mutate(file, index_of(sample)[WORD_COUNT]);
        seal(file);
        ran += !load_and_run(file, below(SP_PRECISION_INT8 + 1));
        free(file.bytes);
        if (!CHECK(live_allocations == 0)) break;
    }
    CHECK(ran > tried / 50 && ran < tried / 2);
    if (seconds) printf("%ld mutations, of which %ld ran\n", tried, ran);
    for (int i = 0; i < COUNT(SAMPLES); i++) free(samples[i].bytes);
}
