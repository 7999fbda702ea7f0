/*
 * peer_count STREAM: counts the instructions in per-thread trace with libipt or OpenCSD's full decoder.
 * Code is looked up as it was at the end of each thread, so the program must not reuse addresses.
 */
#include "perfdata/input.h"
#include "support/check.h"
#include "support/libopencsd.h"
#include "symbols/symbols.h"

#include <intel-pt.h>

struct trace {
    struct rec_aux last;
    struct bytes bytes;
};

struct count {
    struct symbols *symbols;
    struct recording *recording;
    struct rec_etm_unit unit;
    const struct trace *trace;
    const struct mapping *mapping; /* the last one used, which holds all of `range` */
    struct address_range range;
    uint64_t instructions;
};

static size_t read_code(void *context, uint64_t address, uint8_t *into, size_t size)
{
    struct count *count = context;
    const struct rec *head = &count->trace->last.head;
    if (address < count->range.start || address >= count->range.end) {
        struct space *space = recording_space(count->recording, head->pid, head->time);
        count->mapping = space_find_code(space, address, head->time, &count->range);
    }
    struct err err;
    size_t left = 0;
    const uint8_t *code = count->mapping ? symbols_code(count->symbols, count->mapping->image,
                                                        address - count->mapping->bias, &left, &err)
                                         : NULL;
    if (!code)
        return 0;
    memcpy(into, code, MIN(size, left));
    return MIN(size, left);
}

static int read_for_libipt(uint8_t *into, size_t size, const struct pt_asid *asid, uint64_t address,
                           void *count)
{
    (void)asid;
    size_t got = read_code(count, address, into, size);
    return got ? (int)got : -pte_nomap;
}

static void count_with_libipt(struct count *count)
{
    struct pt_config config;
    pt_config_init(&config);
    config.begin = count->trace->bytes.at;
    config.end = config.begin + count->trace->bytes.count;
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
    pt_image_set_callback(pt_insn_get_image(decoder), read_for_libipt, count);
    int status = pt_insn_sync_forward(decoder);
    while (status >= 0) {
        struct pt_event event;
        struct pt_insn insn = {0};
        status = status & pts_event_pending ? pt_insn_event(decoder, &event, sizeof event)
                                            : pt_insn_next(decoder, &insn, sizeof insn);
        count->instructions += insn.iclass != ptic_error;
    }
    CHECK_EQUAL(-status, pte_eos);
    pt_insn_free_decoder(decoder);
}

int main(int argc, char **argv)
{
    struct err err;
    struct recordings recordings = {0};
    struct count count = {.symbols = symbols_create(&(struct symbols_options){0})};
    VEC(struct trace) traces = {0};
    CHECK(argc == 2);
    struct input *input = input_open(argv + 1, 1, NULL, &err);
    CHECK(input);
    uint64_t watermark = 0, sideband_time = 0;
    for (const struct rec *rec; (rec = input_next(input));) {
        count.recording = recordings_apply(&recordings, rec);
        CHECK(rec->time >= watermark || (rec->flags & REC_UNTIMED));
        if (rec->type == REC_WATERMARK) {
            watermark = rec->time;
        } else if (rec->type >= REC_COMM && rec->type <= REC_MAP) {
            CHECK(rec->time >= sideband_time);
            sideband_time = rec->time;
        } else if (rec->type == REC_ETM_UNIT) {
            count.unit = *REC_AS(etm_unit, rec);
        } else if (rec->type == REC_AUX) {
            const struct rec_aux *aux = REC_AS(aux, rec);
            VEC_EXTEND(traces, (size_t)aux->queue + 1);
            CHECK(traces.at);
            traces.at[aux->queue].last = *aux;
            bytes_append(&traces.at[aux->queue].bytes, rec_bulk(rec, aux->data), aux->data.size);
        }
    }
    CHECK_EQUAL(input_close(input), TOOL_DONE);

    VEC_EACH (trace, traces) {
        count.trace = trace;
        count.range = (struct address_range){0};
        if (trace->last.format == AUX_INTEL_PT)
            count_with_libipt(&count);
        else if (trace->last.format == AUX_CORESIGHT)
            count.instructions += libopencsd_count(&count.unit, &trace->bytes, read_code, &count, NULL);
        VEC_FREE(trace->bytes);
    }
    printf("%" PRIu64 "\n", count.instructions);
    VEC_FREE(traces);
    symbols_destroy(count.symbols);
    recordings_deinit(&recordings);
    return 0;
}
