/* Places the code of jitdumps at its times, in the recording's clock. */
#include "dump.h"

#include "base/parse.h"
#include "timeless.h"

#include <inttypes.h>

/* How far a converted time may be off before the dump is taken for another run's. */
#define TIME_SLACK (NS_PER_SECOND / 200)

static bool convert(const struct dump *dump, uint64_t timestamp, uint64_t *time)
{
    const struct recording *recording = dump->source->recording;
    if (!dump->parser.uses_counter)
        return recording_from_monotonic(recording, timestamp, time);
    *time = tsc_to_time(&recording->tsc, timestamp);
    return recording->tsc.mult;
}

/* A count of instructions has no steady rate, so a time in it is known only between two clock records. */
static bool awaits_clock(const struct source *source)
{
    return source->recording->header.clock == STREAM_CLOCK_INSTRUCTIONS && !source->recording->end.head.size;
}

/* The process in the recording that a record's pid stands for, or ID_NONE. */
static int32_t outer_pid(const struct dump *dump, int32_t pid)
{
    if (pid <= 0 || pid == dump->parser.pid || pid == dump->owner->pid)
        return dump->owner->pid;
    if (dump->parser.pid == dump->owner->pid)
        return pid;
    const struct process *child = table_get(&dump->children, (uint32_t)pid, 0).pointer;
    return child ? child->pid : ID_NONE;
}

static void reject(struct dump *dump, const char *when)
{
    source_fail(dump->source,
                "cannot use %s: its code was loaded %s; it is from another run, or its clock is "
                "not CLOCK_MONOTONIC",
                dump->path, when);
    dump->is_rejected = true;
}

void dump_check_times(struct dump *dump)
{
    uint64_t time, end = dump->owner->has_ended ? dump->owner->end : dump->source->latest_time;
    if (!dump->placed && !dump->is_rejected && dump->next < dump->pending.count &&
        convert(dump, dump->pending.at[dump->next].time, &time) && time - MIN(time, TIME_SLACK) > end &&
        (dump->owner->has_ended || time - end > NS_PER_SECOND))
        reject(dump,
               dump->owner->has_ended ? "after the process had ended" : "after the recording had ended");
}

static void place(struct dump *dump, struct placement placement, uint64_t time)
{
    struct source *source = dump->source;
    placement.time = MAX(time, MAX(source->floor, dump->mapped_time));
    placement.pid = outer_pid(dump, placement.pid);
    dump->placed++;
    if (placement.pid == ID_NONE)
        dump->strays++;
    else
        code_place(&source->code, &placement);
    if (source->recording->header.stages & STAGE_SORT)
        source->floor = placement.time;
}

/* Returns when the next placement is due. */
static uint64_t release(struct dump *dump, uint64_t until)
{
    const struct source *source = dump->source;
    if (dump->mapped_time > until)
        return dump->mapped_time;
    for (; dump->next < dump->pending.count && !dump->is_rejected; dump->next++) {
        const struct placement *placement = &dump->pending.at[dump->next];
        uint64_t time;
        if ((awaits_clock(source) && placement->time > source->latest_clock.monotonic) ||
            !convert(dump, placement->time, &time))
            return UINT64_MAX;
        if (time > until)
            return time;
        if (!dump->placed && time + TIME_SLACK < dump->owner->start)
            reject(dump, "before the process had started");
        else
            place(dump, *placement, time);
    }
    dump->is_active = false;
    return UINT64_MAX;
}

void dumps_release(struct source *source, uint64_t time)
{
    size_t kept = 0;
    source->next_due = UINT64_MAX;
    VEC_EACH (dump, source->active_dumps) {
        uint64_t due = release(*dump, time);
        source->next_due = MIN(source->next_due, due);
        if ((*dump)->is_active)
            source->active_dumps.at[kept++] = *dump;
    }
    source->active_dumps.count = kept;
}

/* Without a common clock, an address that only ever held one function can still be named. */
static void place_without_times(struct dump *dump)
{
    struct source *source = dump->source;
    struct timeless code = {0};
    for (; dump->next < dump->pending.count; dump->next++) {
        const struct placement *placement = &dump->pending.at[dump->next];
        if (placement->image)
            timeless_add(&code, placement->address, placement->size, placement->image,
                         code_defined_name(&source->code, placement->image));
    }
    uint64_t ambiguous =
        timeless_place(&code, &source->code, dump->owner->pid, MAX(source->floor, dump->mapped_time));
    timeless_deinit(&code);
    if (ambiguous)
        source_fail(source,
                    "cannot match the clock of %s to the recording's: %" PRIu64
                    " reused address range%s named [ambiguous: ...]; %s",
                    dump->path, ambiguous, ambiguous == 1 ? " is" : "s are",
                    dump->parser.uses_counter
                        ? "the dump counts TSC cycles, which the recording cannot convert"
                        : "record with pt-capture, or with perf record -k mono");
}

static bool covers(struct dump *dump, const struct process *process, uint64_t time)
{
    const struct source *source = dump->source;
    if (dump->is_rejected || dump->mapped_time > time)
        return true;
    if (awaits_clock(source) && source->latest_clock.head.time <= time)
        return false;
    dump_read(dump);
    uint64_t latest;
    if (convert(dump, dump->parser.latest, &latest))
        return (dump->parser.latest && latest > time) || dump->fd < 0 || dump->parser.is_closed ||
               process_is_settled(source, process);
    if (dump->fd < 0 && dump->next < dump->pending.count)
        place_without_times(dump);
    return dump->fd < 0;
}

bool dumps_cover(const struct process *process, uint64_t time)
{
    VEC_EACH (dump, process->dumps)
        if (!covers(*dump, process, time))
            return false;
    return true;
}
