/* Holds a captured stream against what the playback stand-in did. */
#include "check.h"
#include "perfdata/input.h"
#include "standin_playback.h"

struct seen {
    struct bytes trace[PLAYBACK_CPUS];
    uint64_t watermark, last_sideband, last_trace;
    uint64_t watermarks, sideband, losses;
};

/* Every slice that began before the watermark is in the stream by now. */
static void check_watermark(const struct playback *playback, const struct seen *seen)
{
    for (size_t cpu = 0; cpu < PLAYBACK_CPUS; cpu++)
        VEC_EACH (slice, playback->units[cpu].slices)
            CHECK(slice->began >= seen->watermark || slice->end <= seen->trace[cpu].count);
}

static void check_record(const struct playback *playback, struct seen *seen, const struct rec *rec)
{
    if (rec->flags & REC_UNTIMED)
        return;
    CHECK(rec->time >= seen->watermark && !(rec->flags & REC_TIME_ESTIMATED));
    if (rec->type == REC_WATERMARK) {
        seen->watermark = rec->time;
        seen->watermarks++;
        check_watermark(playback, seen);
    } else if (rec->type == REC_AUX) {
        const struct rec_aux *piece = REC_AS(aux, rec);
        struct bytes *trace = &seen->trace[MAX(rec->cpu, 0)];
        CHECK_EQUAL(piece->offset, trace->count);
        CHECK_EQUAL(!!(piece->flags & AUX_SNAPSHOT), playback->overwrites);
        bytes_append(trace, rec_bulk(rec, piece->data), piece->data.size);
        seen->losses += !!(piece->flags & AUX_LOST_AFTER);
        seen->last_trace = MAX(seen->last_trace, rec->time);
    } else if (rec->type >= REC_COMM && rec->type <= REC_SWITCH && rec->time) {
        /* In time order, and ahead of any trace that could depend on it. */
        CHECK(rec->time >= seen->last_sideband && rec->time >= seen->last_trace);
        seen->last_sideband = rec->time;
        seen->sideband++;
    }
}

void playback_verify(const struct perf_calls *calls, const char *stream)
{
    const struct playback *playback = calls->context;
    struct err err;
    struct input *input = input_open((char *const *)&stream, 1, NULL, &err);
    CHECK(input);
    struct seen seen = {0};
    for (const struct rec *rec; (rec = input_next(input));)
        check_record(playback, &seen, rec);
    CHECK_EQUAL(input_close(input), TOOL_DONE);
    CHECK_EQUAL(seen.sideband, playback->sideband);
    CHECK_EQUAL(seen.losses, playback->truncations);

    uint64_t wraps = 0;
    for (size_t cpu = 0; cpu < PLAYBACK_CPUS; cpu++) {
        const struct bytes *produced = &playback->units[cpu].produced, *trace = &seen.trace[cpu];
        CHECK_EQUAL(trace->count,
                    playback->overwrites ? MIN(produced->count, playback->area_size) : produced->count);
        CHECK(!trace->count ||
              memcmp(trace->at, produced->at + produced->count - trace->count, trace->count) == 0);
        wraps += produced->count / playback->area_size;
        VEC_FREE(seen.trace[cpu]);
    }
    printf("wraps %" PRIu64 "\nwatermarks %" PRIu64 "\ntruncations %" PRIu64 "\nflushes %" PRIu64 "\n", wraps,
           seen.watermarks, playback->truncations, playback->flushes);
}
