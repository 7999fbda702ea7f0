/* What a reader of any result should know: missing names, gaps, loss, a failed command, an empty answer. */
#include "state.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    LISTED_CAUSES = 5,
    LISTED_FILES = 4,
    LISTED_CHANGED_FILES = 24, /* a rebuild is a surprise, so more are named */
    LISTED_EVENTS = 12,
};

void notes_say(const struct profile *profile, const char *format, ...)
{
    const char *label = profile->state->options->label;
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    tool_warn("%s%s%s", label ? label : "", label ? ": " : "", text);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Adds to a zero-terminated, comma-separated list. */
static void list_add(struct bytes *list, const char *text)
{
    if (list->count)
        bytes_append(list, ", ", 2);
    bytes_append(list, text, strlen(text) + 1);
    list->count--;
}

bool profile_command_failed(const struct profile *profile, struct err *how)
{
    VEC_EACH (recording, profile->recordings.all) {
        const struct rec_end *end = &(*recording)->end;
        if (end->flags & END_KILLED)
            return !err_set(how, "the recorded command failed: it was killed by signal %" PRIu32 " (%s)",
                            end->status, strsignal((int)end->status));
        if ((end->flags & END_EXITED) && end->status)
            return !err_set(how, "the recorded command failed with exit status %" PRIu32, end->status);
    }
    return false;
}

const char *profile_gap_cause(const struct rec_gap *gap)
{
    static const char *const texts[] = {
        [GAP_OVERFLOW] = "the trace unit overflowed",
        [GAP_LOST_DATA] = "the trace buffer was full",
        [GAP_NO_CODE] = "code is missing",
        [GAP_MISMATCH] = "trace and code disagree",
        [GAP_BAD_PACKET] = "a packet is bad",
        [GAP_ENDLESS_LOOP] = "the code loops without end",
        [GAP_UNSUPPORTED] = "the trace uses an unsupported feature",
    };
    if (gap->text.size)
        return REC_STRING(gap, text);
    return gap->reason < COUNT_OF(texts) && texts[gap->reason] ? texts[gap->reason] : "the cause is unknown";
}

void notes_count_gap(struct profile *profile, const struct rec_gap *gap)
{
    struct profile_state *state = profile->state;
    const char *text = profile_gap_cause(gap);
    uint32_t cause = intern(&state->gap_causes, text, strlen(text));
    VEC_EXTEND(state->gap_counts, cause + 1);
    state->gap_counts.at[cause]++;
    profile->gaps++;
}

struct cause {
    const char *text;
    uint64_t count;
};

static int compare_causes(const void *left, const void *right)
{
    const struct cause *a = left, *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : strcmp(a->text, b->text);
}

static void note_gaps(const struct profile *profile)
{
    const struct profile_state *state = profile->state;
    VEC(struct cause) causes = {0};
    for (size_t i = 0; i < state->gap_counts.count; i++)
        VEC_PUSH(causes, (struct cause){state->gap_causes.keys.at[i].data, state->gap_counts.at[i]});
    VEC_SORT(causes, compare_causes);
    uint64_t left = profile->gaps;
    for (size_t i = 0; i < MIN(causes.count, LISTED_CAUSES); i++) {
        const struct cause *cause = &causes.at[i];
        notes_say(profile, "%" PRIu64 " gap%s in the trace: %s", cause->count, plural(cause->count),
                  cause->text);
        left -= cause->count;
    }
    if (left)
        notes_say(profile, "%" PRIu64 " more gap%s of other causes: pt-script --raw lists them all", left,
                  plural(left));
    VEC_FREE(causes);
}

/* Whether the image is generated code that pt-jit-inject has had no chance to name. */
static bool awaits_jit_inject(const struct image *image)
{
    if (image->recording->header.stages & STAGE_JIT_INJECT)
        return false;
    if (image->kind == IMAGE_ANON)
        return true;
    /* A runtime that keeps its code from being writable and executable at once maps it from a memfd. */
    return image->kind == IMAGE_FILE && strncmp(image->name, "/memfd:", strlen("/memfd:")) == 0;
}

static bool has_unread_jitdump(const struct profile *profile)
{
    VEC_EACH (recording, profile->recordings.all) {
        if ((*recording)->header.stages & STAGE_JIT_INJECT)
            continue;
        VEC_EACH (image, (*recording)->images)
            if (fnmatch("*/jit-[0-9]*.dump", (*image)->name, 0) == 0)
                return true;
    }
    return false;
}

struct unnamed {
    const char *why, *file;
    uint64_t samples;
};

static int compare_unnamed(const void *left, const void *right)
{
    const struct unnamed *a = left, *b = right;
    int order = strcmp(a->why, b->why);
    if (!order)
        order = COMPARE(b->samples, a->samples);
    return order ? order : strcmp(a->file, b->file);
}

/* One line for files that lack names for the same reason. */
static void note_unnamed_files(const struct profile *profile, const struct unnamed *files, size_t count)
{
    struct bytes list = {0};
    uint64_t samples = 0;
    struct interner seen = {0}; /* each shard and recording has its own image of a file */
    size_t listed = strstr(files->why, "build ID") ? LISTED_CHANGED_FILES : LISTED_FILES;
    for (size_t i = 0; i < count; i++) {
        size_t known = seen.keys.count;
        samples += files[i].samples;
        if (intern(&seen, files[i].file, strlen(files[i].file)) == known && known < listed)
            list_add(&list, files[i].file);
    }
    char more[64] = "", amount[64] = "code";
    if (seen.keys.count > listed)
        snprintf(more, sizeof more, " and %zu more", seen.keys.count - listed);
    interner_deinit(&seen);
    if (samples)
        snprintf(amount, sizeof amount, "%" PRIu64 " sample%s", samples, plural(samples));
    notes_say(profile, "no names for %s in %s%s: %s", amount, (const char *)list.at, more, files->why);
    VEC_FREE(list);
}

/* NULL if the file has its names, and only a stub or two goes without. */
static const char *why_unnamed(struct profile *profile, const struct image_use *use)
{
    if (use->image->kind == IMAGE_ANON)
        return "no jitdump or perf map names this generated code";
    const char *problem = symbols_problem(profile->symbols, use->image);
    if (!problem)
        return use->has_unknown ? "no symbol covers the address" : NULL;
    if (strcmp(problem, "stripped") == 0)
        return "stripped; install the debug symbols, or set DEBUGINFOD_URLS";
    return strcmp(problem, "not found") == 0 ? "not found; --symfs names a folder with the files" : problem;
}

static void note_unnamed(struct profile *profile)
{
    const struct places *places = &profile->state->places;
    VEC(struct unnamed) files = {0};
    bool has_jit = false;
    for (size_t i = 0; i < places->uses.capacity; i++) {
        const struct image_use *use = places->uses.slots[i].value.pointer;
        if (!use || !(use->has_unnamed || places->without_names))
            continue;
        if (awaits_jit_inject(use->image)) {
            has_jit = true;
        } else if (!places->without_names) {
            const char *why = why_unnamed(profile, use);
            const char *file = use->image->kind == IMAGE_FILE ? use->image->name : use->dso;
            if (why)
                VEC_PUSH(files, (struct unnamed){why, file, use->unnamed_samples});
        }
    }
    VEC_SORT(files, compare_unnamed);
    for (size_t first = 0, next = 0; first < files.count; first = next) {
        while (next < files.count && strcmp(files.at[next].why, files.at[first].why) == 0)
            next++;
        note_unnamed_files(profile, &files.at[first], next - first);
    }
    VEC_FREE(files);

    if (places->unmapped_samples && !places->without_names)
        notes_say(profile, "no names for %" PRIu64 " sample%s: the recording has no mapping at the address",
                  places->unmapped_samples, plural(places->unmapped_samples));
    if (has_jit || has_unread_jitdump(profile))
        notes_say(profile,
                  "JIT code has no names: put pt-jit-inject in the pipeline, before any pt-aux-decode");
}

static void note_empty_selection(const struct profile *profile)
{
    struct interner seen = {0};
    struct bytes list = {0};
    VEC_EACH (recording, profile->recordings.all)
        VEC_EACH (event, (*recording)->events) {
            size_t before = seen.keys.count;
            if (*event && (*event)->kind != EVENT_SIDEBAND && before < LISTED_EVENTS &&
                intern(&seen, (*event)->name, strlen((*event)->name)) == before)
                list_add(&list, (*event)->name);
        }
    if (profile->state->options->selection.events.count && list.count)
        notes_say(profile, "nothing to show: the selection matches nothing; the events are %s",
                  (const char *)list.at);
    else
        notes_say(profile, "nothing to show: the selection matches nothing in the recording");
    VEC_FREE(list);
    interner_deinit(&seen);
}

void notes_print(struct profile *profile)
{
    const struct profile_state *state = profile->state;
    if (!state->options->allow_undecoded) {
        note_unnamed(profile);
        if (state->addressless_samples)
            notes_say(profile,
                      "%" PRIu64 " tracepoint sample%s at address 0: 32-bit ARM kernels before 2015 did not "
                      "record where a tracepoint fired; an event's call_site field names its caller",
                      state->addressless_samples, plural(state->addressless_samples));
        if (profile->cut_stacks)
            notes_say(profile, "%" PRIu64 " stack%s could not be unwound to the outermost frame",
                      profile->cut_stacks, plural(profile->cut_stacks));
        note_gaps(profile);
        if (profile->lost)
            notes_say(profile, "%" PRIu64 " event%s lost while recording", profile->lost,
                      plural(profile->lost));
        if (!state->offered)
            notes_say(profile, "nothing to show: the recording has no samples and no decoded trace%s",
                      profile->gaps ? " between its gaps" : "");
        else if (!state->selected)
            note_empty_selection(profile);
    }
    struct err how;
    if (profile_command_failed(profile, &how))
        notes_say(profile, "%s", how.text);
}
