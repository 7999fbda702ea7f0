#include "source.h"

#include "backlog.h"
#include "base/tool.h"
#include "elf_files.h"

#include <stdarg.h>
#include <unistd.h>

struct injector {
    struct inject_options *options;
    struct writer *writer;
    struct recordings recordings;
    struct elf_files *elf_files; /* or NULL */
    bool is_live, has_failed;

    /* A source's number may be taken again while its records still wait. */
    VEC(struct source *) sources;
    VEC(struct source *) arriving, departing; /* by number */
    size_t departed_headers;
    struct backlog backlog;
};

void source_fail(struct source *source, const char *format, ...)
{
    struct err err;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err.text, sizeof err.text, format, arguments);
    va_end(arguments);
    tool_fail(&err);
    source->has_failed = true;
}

static bool is_regular_file(const char *path)
{
    struct stat status;
    return (strcmp(path, "-") != 0 ? stat(path, &status) : fstat(STDIN_FILENO, &status)) == 0 &&
           S_ISREG(status.st_mode);
}

/* A recording in a file is over, so there is nothing to wait for. */
static bool is_live(const struct inject_options *options)
{
    for (size_t i = 0; i < options->path_count; i++)
        if (!is_regular_file(options->paths[i]))
            return true;
    return !options->path_count && !is_regular_file("-");
}

struct injector *injector_create(struct inject_options *options, struct writer *writer, struct err *err)
{
    VEC_EACH (file, options->dumps)
        if (!dumps_identify(file, err))
            return NULL;
    VEC_EACH (file, options->maps)
        if (!maps_identify(file, err))
            return NULL;
    struct elf_files *elf_files = NULL;
    if (options->elf_folder && !(elf_files = elf_files_create(options->elf_folder, err)))
        return NULL;
    struct injector *injector = NEW(struct injector);
    *injector = (struct injector){
        .options = options, .writer = writer, .elf_files = elf_files, .is_live = is_live(options)};
    return injector;
}

static void observe(void *elf_files, const struct rec *rec)
{
    elf_files_observe(elf_files, rec);
}

static void open_source(struct injector *injector, struct recording *recording, uint32_t number)
{
    struct source *source = NEW(struct source);
    *source = (struct source){.options = injector->options,
                              .recording = recording,
                              .code = {.writer = injector->writer,
                                       .observe = injector->elf_files ? observe : NULL,
                                       .context = injector->elf_files,
                                       .source = number,
                                       .keep_tiers = injector->options->keep_tiers},
                              .is_injected = recording->header.stages & STAGE_JIT_INJECT,
                              .is_growing = injector->is_live,
                              .next_due = UINT64_MAX};
    VEC_PUSH(injector->sources, source);
    VEC_EXTEND(injector->arriving, (size_t)number + 1);
    VEC_EXTEND(injector->departing, (size_t)number + 1);
    injector->arriving.at[number] = source;
}

/* Returns whether the record may have freed those that wait. */
static bool arrive(struct injector *injector, const struct rec *rec)
{
    struct recording *recording = recordings_apply(&injector->recordings, rec);
    if (rec->type == REC_HEADER)
        open_source(injector, recording, rec->source);
    struct source *source = injector->arriving.at[rec->source];
    uint64_t epoch = source->epoch;
    if (rec->type != REC_WATERMARK && rec->type != REC_END)
        source->latest_time = MAX(source->latest_time, rec->time);
    if (LIKELY(rec->type == REC_SAMPLE))
        return false;
    processes_learn(source, rec);
    if (rec->type == REC_CLOCK)
        source->latest_clock = *REC_AS(clock, rec);
    if (rec->type == REC_END)
        source->is_growing = false;
    if (rec->type == REC_CLOCK || rec->type == REC_TSC || rec->type == REC_END)
        source->next_due = 0;
    if (rec->type == REC_CLOCK || rec->type == REC_WATERMARK || rec->type == REC_END)
        source->epoch++;
    return source->epoch != epoch;
}

static bool is_unnamed(const struct source *source, const struct rec *rec, uint64_t address)
{
    if (recording_is_kernel(source->recording, address))
        return false;
    const struct mapping *mapping =
        recording_find(source->recording, rec->pid, MODE_USER, address, rec->time);
    return mapping ? mapping->image->kind == IMAGE_ANON
                   : source->options->dumps.count + source->options->maps.count > 0;
}

/* A copy of the stack may lead anywhere. */
static bool meets_unnamed_code(const struct source *source, const struct process *process,
                               const struct rec_sample *sample)
{
    if (is_unnamed(source, &sample->head, sample->ip) || (sample->stack.size && process->may_generate))
        return true;
    for (size_t i = 0; i < REC_COUNT(uint64_t, sample, chain); i++)
        if (is_unnamed(source, &sample->head, REC_ARRAY(uint64_t, sample, chain)[i]))
            return true;
    for (size_t i = 0; i < REC_COUNT(struct branch_entry, sample, branches); i++)
        if (is_unnamed(source, &sample->head, REC_ARRAY(struct branch_entry, sample, branches)[i].from))
            return true;
    return false;
}

/* For a process that ran generated code and has mapped no dump. A runtime may write its perf map at exit. */
static bool look_up(struct source *source, struct process *process, uint64_t time)
{
    dumps_adopt(source, process, time);
    if (process->dumps.count)
        return dumps_cover(process, time);
    for (const struct process *owner = process; owner; owner = owner->parent)
        if (!process_is_settled(source, owner))
            return false;
    maps_place(source, process, time);
    process->is_looked_up = true;
    return true;
}

static bool needs_lookup(const struct source *source, const struct process *process)
{
    bool has_named = source->options->dumps.count || source->options->maps.count;
    return !process->is_looked_up && (has_named || (process->may_generate && !source->is_injected));
}

static bool prepare_sample(struct source *source, const struct rec_sample *sample)
{
    uint64_t time = sample->head.time;
    struct process *process = processes_find(source, sample->head.pid, time);
    if (!process)
        return true;
    if (process->dumps.count)
        return dumps_cover(process, time);
    return !needs_lookup(source, process) || !meets_unnamed_code(source, process, sample) ||
           look_up(source, process, time);
}

/* Undecoded trace may hold any process's code. */
static bool prepare_trace(struct source *source, uint64_t time)
{
    for (size_t i = 0; i < source->watched.count; i++) {
        struct process *process = source->watched.at[i];
        if (process->dumps.count ? !dumps_cover(process, time)
                                 : process->generates_from <= time && needs_lookup(source, process) &&
                                       !look_up(source, process, time))
            return false;
        if (process->has_ended && process->end < time)
            source->watched.at[i--] = source->watched.at[--source->watched.count];
    }
    return true;
}

/* Whether all the code that the record may need is known. A child needs what its parent had loaded. */
static bool prepare(struct source *source, const struct rec *rec)
{
    if (LIKELY(rec->type == REC_SAMPLE))
        return prepare_sample(source, REC_AS(sample, rec));
    if (rec->type == REC_AUX)
        return prepare_trace(source, rec->time);
    if (rec->type != REC_FORK || rec->pid == REC_AS(fork, rec)->parent_pid)
        return true;
    const struct process *parent = processes_find(source, REC_AS(fork, rec)->parent_pid, rec->time);
    return !parent || dumps_cover(parent, rec->time);
}

static void empty_source(struct source *source)
{
    dumps_deinit(source);
    processes_deinit(source);
    code_writer_deinit(&source->code);
}

static void close_source(struct injector *injector, struct source *source, const struct rec_end *end)
{
    if (source->has_flow && source->dumps.count)
        tool_warn(
            "the trace was decoded before its JIT code was added: put pt-jit-inject before pt-aux-decode");
    dumps_report(source);
    empty_source(source);
    struct rec_end *copy = (struct rec_end *)writer_put(injector->writer, &end->head);
    copy->flags |= source->has_failed || injector->backlog.failed ? END_DAMAGED : 0;
    injector->has_failed |= source->has_failed;
    if (injector->elf_files)
        elf_files_observe(injector->elf_files, &end->head);
}

/* False if the record has to wait. Without a scratch file to wait in, nothing does. */
static bool depart(struct injector *injector, const struct rec *rec)
{
    if (UNLIKELY(rec->type == REC_HEADER)) {
        injector->departing.at[rec->source] = injector->sources.at[injector->departed_headers++];
        injector->departing.at[rec->source]->has_departed = true;
    }
    struct source *source = injector->departing.at[rec->source];
    if (!prepare(source, rec) && !injector->backlog.failed)
        return false;
    if (UNLIKELY(rec->type == REC_END)) {
        close_source(injector, source, REC_AS(end, rec));
        return true;
    }
    if (!(rec->flags & REC_UNTIMED)) {
        if (UNLIKELY(rec->time >= source->next_due))
            dumps_release(source, rec->time);
        if (rec->type == REC_WATERMARK || (source->recording->header.stages & STAGE_SORT))
            source->floor = MAX(source->floor, rec->time);
        source->has_flow |= rec->type == REC_FLOW;
    }
    writer_pass(injector->writer, rec, STAGE_JIT_INJECT);
    if (injector->elf_files)
        elf_files_observe(injector->elf_files, rec);
    return true;
}

static void drain(struct injector *injector)
{
    for (const struct rec *rec; (rec = backlog_peek(&injector->backlog)) && depart(injector, rec);)
        backlog_pop(&injector->backlog);
}

void injector_put(struct injector *injector, const struct rec *rec)
{
    bool may_go_on = arrive(injector, rec);
    if (LIKELY(backlog_is_empty(&injector->backlog) && depart(injector, rec)))
        return;
    backlog_push(&injector->backlog, rec);
    if (may_go_on || injector->backlog.failed)
        drain(injector);
}

void injector_idle(struct injector *injector)
{
    VEC_EACH (source, injector->arriving)
        if (*source)
            (*source)->epoch++;
    drain(injector);
    writer_flush(injector->writer);
}

bool injector_finish(struct injector *injector)
{
    bool is_good = !injector->has_failed && !injector->backlog.failed;
    if (injector->backlog.failed)
        tool_warn("some JIT code may lack names, as records could not be held back: %s",
                  injector->backlog.err.text);
    VEC_EACH (file, injector->options->dumps)
        if (!file->is_used)
            dumps_warn_unused(file);
    VEC_EACH (file, injector->options->maps)
        if (!file->is_used)
            tool_warn("%s was not used: no process of its own ran unnamed code in the recording; --perf-map "
                      "PID:FILE says whose it is",
                      file->path);
    if (injector->elf_files)
        is_good &= elf_files_finish(injector->elf_files);

    VEC_EACH (source, injector->sources) {
        empty_source(*source);
        free(*source);
    }
    VEC_FREE(injector->sources);
    VEC_FREE(injector->arriving);
    VEC_FREE(injector->departing);
    backlog_deinit(&injector->backlog);
    recordings_deinit(&injector->recordings);
    free(injector);
    return is_good;
}
