/* order CASE: properties of the sorter and of ordering, on seeded random input. */
#include "flow/order.h"
#include "flow/branches.h"
#include "stream/sorter.h"
#include "support/check.h"
#include "support/decoding.h"
#include "support/perf_file.h"

struct expected {
    uint64_t time, rank, number;
};

static bool is_before(struct expected a, struct expected b)
{
    return a.time != b.time ? a.time < b.time : a.rank != b.rank ? a.rank < b.rank : a.number < b.number;
}

static struct expected take_checked(struct sorter *sorter)
{
    struct err err;
    const struct sort_key key = *sorter_first(sorter);
    const struct rec *rec = sorter_take(sorter, &err);
    CHECK(rec && rec->time == key.tag &&
          (rec->size == sizeof *rec || ((const uint8_t *)rec)[rec->size - 1] == (uint8_t)key.tag));
    return (struct expected){key.time, key.rank, key.tag};
}

/* Records of any size and any disorder, with and without takes between the pushes. */
static void sorter(void)
{
    struct rec *rec = mem_zeroed(1, 200 * KIB);
    for (uint64_t round = 0, seed = 1; round < 24; round++) {
        const uint64_t count = 20000, disorder = (uint64_t[]){1, 30, 3000, 1000000}[round % 4];
        struct sorter *sorter =
            sorter_create(round / 4 % 2 ? SORTER_MIN_MEMORY : (round / 8 + 1) * 300 * KIB);
        struct expected last = {0};
        uint64_t taken = 0;
        for (uint64_t number = 1; number <= count + 1; number++) {
            struct err err;
            const uint64_t watermark = number > count                           ? UINT64_MAX
                                       : round % 3 && !random_below(&seed, 500) ? number / 4
                                                                                : 0;
            for (; sorter_first(sorter) && sorter_first(sorter)->time < watermark; taken++) {
                struct expected next = take_checked(sorter);
                CHECK(is_before(last, next));
                last = next;
            }
            rec->time = number;
            rec->size =
                (uint32_t)sizeof *rec + 8 * random_below(&seed, random_below(&seed, 1000) ? 12 : 20000);
            if (rec->size > sizeof *rec)
                ((uint8_t *)rec)[rec->size - 1] = (uint8_t)number;
            struct sort_key key = {number / 4 + random_below(&seed, disorder), random_below(&seed, 2) == 1,
                                   number & INT64_MAX};
            CHECK(number > count || sorter_push(sorter, key, rec, &err));
        }
        CHECK(taken == count && !sorter_size(sorter));
        sorter_destroy(sorter);
    }
    free(rec);
}

enum {
    BLOCKS = 16,
    THREADS = 3,
    BATCHES = 40
};

static void define_blocks(struct bytes *records, uint64_t base)
{
    struct rec_region region = {.head = rec_head(REC_REGION, 0, 0), .mode = MODE_USER};
    struct rec_paths paths = {.head = rec_head(REC_PATHS, 0, 0)};
    struct bytes entries = {0};
    for (uint64_t i = 0; i < BLOCKS; i++) {
        struct block_entry block = {.address = base + 16 * i,
                                    .lengths = 2,
                                    .count = 1,
                                    .size = 2,
                                    .kind = BLOCK_JUMP,
                                    .flags = BLOCK_INDIRECT};
        bytes_append(&entries, &(uint32_t){0}, sizeof(uint32_t));
        bytes_append(&entries, &block, sizeof block);
    }
    REC_APPEND_FIXED(records, region);
    REC_APPEND(records, paths, {&paths.entries, entries.at, entries.count});
    VEC_FREE(entries);
}

static void add_batch(struct bytes *records, int32_t tid, uint64_t *time, uint64_t *seed)
{
    struct rec_flow flow = {.head = rec_head(REC_FLOW, 0, *time)};
    const struct region_shift shift = {.shift = (uint64_t)tid << 20};
    VEC(uint32_t) items = {0};
    for (uint32_t left = random_below(seed, 60); left; left--) {
        const uint32_t choice = random_below(seed, 20), step = choice < 5 ? random_below(seed, 40) : 0;
        *time += step;
        if (choice < 4) {
            VEC_PUSH(items, FLOW_TICK | step);
        } else if (choice < 6) {
            VEC_PUSH(items, FLOW_MARK | (uint32_t)(choice == 4 ? MARK_TIME : MARK_END) << 8 | 2);
            VEC_PUSH(items, choice == 4 ? (uint32_t)*time : 0x77);
            VEC_PUSH(items, 0);
        } else {
            VEC_PUSH(items, 2 * random_below(seed, BLOCKS) + 1);
        }
    }
    flow.head.pid = flow.head.tid = tid;
    flow.end_time = *time;
    REC_APPEND(records, flow, {&flow.shifts, &shift, sizeof shift},
               {&flow.items, items.at, items.count * sizeof *items.at});
    VEC_FREE(items);
}

/* One thread after another, each with its own dictionary under the same number. `gap` keeps them apart in
 * time. */
static struct bytes random_flow(int32_t first_tid, uint64_t gap, uint64_t *seed)
{
    struct bytes records = {0};
    struct rec_header header = header_create(0);
    REC_APPEND_FIXED(&records, header);
    for (int32_t tid = first_tid; tid < first_tid + THREADS; tid++) {
        uint64_t time = 1 + (uint64_t)tid * gap;
        define_blocks(&records, (uint64_t)tid << 12);
        for (uint32_t i = 0; i < BATCHES; i++)
            add_batch(&records, tid, &time, seed);
        struct rec_retire retire = {.head = rec_head(REC_RETIRE, 0, time)};
        REC_APPEND_FIXED(&records, retire);
    }
    struct bytes stream = records_to_stream(&records, true, false);
    VEC_FREE(records);
    return stream;
}

struct seen {
    struct recordings recordings;
    struct dictionaries dictionaries;
    uint64_t digests[2 * THREADS + 1]; /* of each thread's branches */
    uint64_t batches, time;
    bool is_ordered;
};

static void see(struct seen *seen, const struct rec *rec)
{
    struct err err;
    struct batch batch;
    struct recording *recording = recordings_apply(&seen->recordings, rec);
    CHECK(dictionaries_apply(&seen->dictionaries, recording, rec, &err));
    if (rec->type != REC_FLOW)
        return;
    seen->batches++;
    CHECK(batch_open(&batch, &seen->dictionaries, recording, REC_AS(flow, rec), &err));
    struct branches branches = branches_start(&batch);
    for (struct branch branch; branches_next(&branches, &branch); seen->time = branch.time) {
        uint64_t *digest = &seen->digests[rec->tid];
        *digest = hash_pair(hash_pair(*digest, branch.from), hash_pair(branch.to, branch.time));
        CHECK(!seen->is_ordered || branch.time >= seen->time);
    }
}

static void check_flow(uint64_t seed, uint64_t gap)
{
    struct err err;
    struct seen seen[2] = {{.is_ordered = false}, {.is_ordered = true}};
    struct bytes streams[2];
    struct input *inputs[2];
    for (int32_t i = 0; i < 2; i++) {
        streams[i] = random_flow(1 + i * THREADS, gap, &seed);
        struct read_back read = read_back(streams[i].at, streams[i].count);
        VEC_EACH (rec, read.list)
            see(&seen[0], *rec);
        read_back_deinit(&read);
        inputs[i] = input_open_memory(streams[i].at, streams[i].count, &err);
    }
    struct order *order = order_create(inputs, 2, seed % 2 ? MIB : 0);
    for (const struct rec *rec; (rec = order_next(order));)
        see(&seen[1], rec);
    CHECK(!order_error(order) && !order_missed_merge(order));
    order_destroy(order);
    CHECK(memcmp(seen[0].digests, seen[1].digests, sizeof seen->digests) == 0);
    CHECK(gap ? seen[1].batches == seen[0].batches : seen[1].batches > seen[0].batches);
    for (size_t i = 0; i < 2; i++) {
        CHECK_EQUAL(input_close(inputs[i]), TOOL_DONE);
        dictionaries_deinit(&seen[i].dictionaries);
        recordings_deinit(&seen[i].recordings);
        VEC_FREE(streams[i]);
    }
}

static void flow(void)
{
    for (uint64_t seed = 0; seed < 200; seed++)
        check_flow(seed, seed % 10 ? 0 : 1000000);
}

static void late_file(void)
{
    struct err err;
    struct bytes records = {0};
    struct rec_header header = header_create(0);
    struct rec_sample sample = {.head = rec_head(REC_SAMPLE, 0, 5)};
    struct rec_code code = {.head = rec_head(REC_CODE, 0, 0), .flags = CODE_WHOLE_FILE};
    REC_APPEND_FIXED(&records, header);
    REC_APPEND_FIXED(&records, sample);
    REC_APPEND_FIXED(&records, code);
    struct bytes stream = records_to_stream(&records, true, false);
    for (uint32_t keeps_places = 0; keeps_places < 2; keeps_places++) {
        struct input *input = input_open_memory(stream.at, stream.count, &err);
        struct order *order = order_create(&input, 1, MIB);
        if (keeps_places)
            order_keep_places(order);
        CHECK_EQUAL(order_next(order)->type, REC_HEADER);
        CHECK_EQUAL(order_next(order)->type, keeps_places ? REC_SAMPLE : REC_CODE);
        order_destroy(order);
        input_close(input);
    }
    VEC_FREE(stream);
    VEC_FREE(records);
}

/* `order samples COUNT FIRST STEP DISORDER [watermarks]` prints a stream whose samples' addresses count up.
 */
static bool print_samples(char **arguments)
{
    const uint64_t count = strtoull(arguments[0], NULL, 10), first = strtoull(arguments[1], NULL, 10),
                   step = strtoull(arguments[2], NULL, 10), disorder = strtoull(arguments[3], NULL, 10);
    struct err err;
    struct writer writer;
    struct rec_header header = header_create(0);
    CHECK(writer_init(&writer, &(struct writer_options){0}, &err));
    REC_APPEND_FIXED(writer_buffer(&writer), header);
    for (uint64_t i = 0, seed = 1; i < count; i++) {
        struct rec watermark = rec_head(REC_WATERMARK, 0, first + i * step);
        struct rec_sample sample = {
            .head = rec_head(REC_SAMPLE, 0, watermark.time + random_below(&seed, disorder)),
            .ip = i,
            .period = 1};
        sample.head.pid = sample.head.tid = 1;
        if (arguments[4] && i % 100 == 0)
            writer_put(&writer, &watermark);
        REC_APPEND_FIXED(writer_buffer(&writer), sample);
    }
    /* Side-band at the time of the first sample, which only a stream without watermarks may put last. */
    struct rec_comm comm = {.head = rec_head(REC_COMM, 0, first)};
    struct rec_end end = {.head = rec_head(REC_END, 0, 0)};
    comm.head.pid = comm.head.tid = 1;
    if (!arguments[4])
        REC_APPEND(writer_buffer(&writer), comm, rec_string_part(&comm.name, arguments[1]));
    REC_APPEND_FIXED(writer_buffer(&writer), end);
    return writer_finish(&writer, &err);
}

static bool print_flow(void)
{
    struct bytes stream = random_flow(1, 0, &(uint64_t){1});
    bool written = fwrite(stream.at, stream.count, 1, stdout) == 1;
    VEC_FREE(stream);
    return written;
}

int main(int argc, char **argv)
{
    static const struct check_case cases[] = {{"sorter", sorter}, {"flow", flow}, {"late_file", late_file}};
    if (argc >= 6 && strcmp(argv[1], "samples") == 0)
        return !print_samples(argv + 2);
    if (argc == 2 && strcmp(argv[1], "flow-stream") == 0)
        return !print_flow();
    return check_run(cases, COUNT_OF(cases), argc, argv);
}
