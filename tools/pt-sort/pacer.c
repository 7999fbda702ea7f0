#include "pacer.h"

#include "base/parse.h"

#define SIZE_STEP (128 * KIB)
#define TIME_STEP (NS_PER_SECOND / 10)

void pacer_precede(struct pacer *pacer, const struct rec *rec, struct writer *writer)
{
    if (UNLIKELY(rec->type == REC_HEADER)) {
        VEC_EXTEND(pacer->sources, rec->source + 1);
        pacer->sources.at[rec->source] =
            (struct pace){.is_decoded = REC_AS(header, rec)->stages & STAGE_AUX_DECODE};
    }
    struct pace *pace = &pacer->sources.at[rec->source];
    if (rec->type == REC_AUX ||
        (rec->type == REC_EVENT && REC_AS(event, rec)->kind == EVENT_TRACE && !pace->is_decoded))
        pace->has_trace = true;
    if ((rec->type != REC_SAMPLE && rec->type != REC_FLOW) || pace->has_trace)
        return;
    if (rec->time > pace->watermark &&
        (pace->size >= SIZE_STEP || rec->time - pace->watermark >= TIME_STEP)) {
        struct rec watermark = rec_head(REC_WATERMARK, rec->source, rec->time);
        writer_put(writer, &watermark);
        pace->watermark = rec->time;
        pace->size = 0;
    }
    pace->size +=
        rec->type == REC_SAMPLE ? sizeof(struct rec_sample) + REC_AS(sample, rec)->stack.size : rec->size;
}

void pacer_deinit(struct pacer *pacer)
{
    VEC_FREE(pacer->sources);
}
