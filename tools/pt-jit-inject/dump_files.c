/* Which jitdumps belong to which process, and what to say about each in the end. */
#include "dump.h"

#include "base/tool.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define READ_SIZE (256 * KIB)

/* Reads to the end of the file, or until `enough` bytes have been parsed. */
static bool feed_parser(struct jitdump *parser, int fd, struct bytes *unparsed, uint64_t enough)
{
    while (!parser->is_lost && parser->position < enough) {
        VEC_RESERVE(*unparsed, READ_SIZE);
        ssize_t count = file_read_some(fd, unparsed->at + unparsed->count, READ_SIZE);
        if (count <= 0)
            return count == 0;
        unparsed->count += (size_t)count;
        size_t used = jitdump_parse(parser, unparsed->at, unparsed->count);
        unparsed->count -= used;
        if (used)
            memmove(unparsed->at, unparsed->at + used, unparsed->count);
    }
    return true;
}

static void queue_event(void *context, const struct jitdump_event *event)
{
    struct dump *dump = context;
    struct placement placement = {
        .time = event->timestamp, .address = event->address, .size = event->code.size, .pid = event->pid};
    if (event->code.size > UINT64_MAX - event->address)
        return;
    if (event->is_move) {
        placement.image = table_get(&dump->images, event->old_address, 0).number;
        if (!placement.image)
            placement.image = table_get(&dump->images, event->index, 1).number;
        struct placement removal = placement;
        removal.address = event->old_address;
        removal.image = 0;
        VEC_PUSH(dump->pending, removal);
    } else {
        struct code code = event->code;
        code.name = code_name(&dump->source->code, code.name);
        placement.image = code_define(&dump->source->code, &code);
        table_put(&dump->images, event->index, 1)->number = placement.image;
    }
    if (placement.image)
        table_put(&dump->images, event->address, 0)->number = placement.image;
    VEC_PUSH(dump->pending, placement);
}

/* Threads stamp their records before they get to write them. The order of equal times matters. */
static int compare_times(const void *a, const void *b)
{
    const struct placement *first = a, *second = b;
    return first->time != second->time ? COMPARE(first->time, second->time)
                                       : COMPARE(first->offset, second->offset);
}

static void sort_pending(struct dump *dump, size_t first_new)
{
    struct placement *at = dump->pending.at;
    size_t count = dump->pending.count, i = MAX(first_new, dump->next + 1);
    while (i < count && at[i - 1].time <= at[i].time)
        i++;
    if (i >= count)
        return;
    for (i = dump->next; i < count; i++)
        at[i].offset = i;
    qsort(at + dump->next, count - dump->next, sizeof *at, compare_times);
    for (i = dump->next; i < count; i++)
        at[i].offset = 0;
}

static void stop_reading(struct dump *dump)
{
    if (dump->fd >= 0)
        close(dump->fd);
    dump->fd = -1;
    jitdump_deinit(&dump->parser);
    table_deinit(&dump->images);
    dump->leftover = MAX(dump->leftover, dump->unparsed.count);
    VEC_FREE(dump->unparsed);
}

void dump_read(struct dump *dump)
{
    struct source *source = dump->source;
    if (dump->fd < 0 || dump->epoch == source->epoch || !source->has_departed)
        return;
    dump->epoch = source->epoch;
    if (dump->next == dump->pending.count)
        dump->next = dump->pending.count = 0;
    size_t before = dump->pending.count;
    bool is_good = feed_parser(&dump->parser, dump->fd, &dump->unparsed, UINT64_MAX);
    if (!is_good)
        source_fail(source, "cannot read %s: %s", dump->path, strerror(errno));
    if (!is_good || dump->parser.is_lost || dump->is_rejected || !dump->users || !source->is_growing)
        stop_reading(dump);
    if (dump->pending.count == before)
        return;
    sort_pending(dump, before);
    source->next_due = 0;
    if (!dump->is_active)
        VEC_PUSH(source->active_dumps, dump);
    dump->is_active = true;
}

static void attach(struct source *source, struct process *process, int fd, const char *path, uint64_t time)
{
    struct stat status = {0};
    fstat(fd, &status);
    VEC_EACH (known, process->dumps) {
        if ((*known)->device == status.st_dev && (*known)->inode == status.st_ino) {
            close(fd);
            return;
        }
    }
    struct dump *dump = NEW(struct dump);
    *dump = (struct dump){.source = source,
                          .path = mem_string(path),
                          .fd = fd,
                          .device = status.st_dev,
                          .inode = status.st_ino,
                          .owner = process,
                          .users = !process->has_ended,
                          .mapped_time = time,
                          .epoch = source->epoch - 1,
                          .parser = {.visit = queue_event, .context = dump}};
    VEC_PUSH(source->dumps, dump);
    VEC_PUSH(process->dumps, dump);
    host_probe(source, process);
    dump_read(dump);
}

static void attach_named(struct source *source, struct process *process, struct named_file *file,
                         uint64_t time)
{
    struct err err;
    int fd = file_open_regular(file->path, &err);
    file->is_used = true;
    if (fd < 0)
        source_fail(source, "cannot read the jitdump: %s", err.text);
    else
        attach(source, process, fd, file->path, time);
}

void dumps_notice(struct source *source, struct process *process, const struct rec_map *map)
{
    const char *path = REC_STRING(map, name);
    int32_t inner_pid = pid_in_name(path, "jit-", ".dump");
    if (inner_pid == ID_NONE)
        return;
    bool is_named = false;
    VEC_EACH (file, source->options->dumps) {
        if (file->is_exact ? file->pid == process->pid
                           : file->pid == inner_pid || !strcmp(basename(file->path), basename(path))) {
            is_named = true;
            attach_named(source, process, file, map->head.time);
        }
    }
    if (is_named)
        return;
    struct err err;
    int fd = host_open_dump(source, map, &err);
    if (fd >= 0)
        attach(source, process, fd, path, map->head.time);
    else
        source_fail(source,
                    "cannot read the jitdump of process %d: %s; if it is elsewhere, name it with --jitdump",
                    process->pid, err.text);
}

void dumps_adopt(struct source *source, struct process *process, uint64_t time)
{
    VEC_EACH (file, source->options->dumps)
        if (named_file_is_of(file, source, process, time))
            attach_named(source, process, file, 0);
}

void dumps_inherit(struct process *child)
{
    VEC_EACH (dump, child->parent->dumps) {
        VEC_PUSH(child->dumps, *dump);
        (*dump)->users++;
        if (child->facts.is_known)
            table_put(&(*dump)->children, (uint32_t)child->facts.inner_pid, 0)->pointer = child;
    }
}

void dumps_leave(const struct process *process)
{
    VEC_EACH (dump, process->dumps) {
        (*dump)->users--;
        dump_read(*dump);
    }
}

static void ignore_event(void *context, const struct jitdump_event *event)
{
    (void)context;
    (void)event;
}

/* Parses a named dump for its header or its figures alone. */
static bool survey(const char *path, uint64_t enough, struct jitdump *parser, struct err *err)
{
    *parser = (struct jitdump){.visit = ignore_event};
    int fd = file_open_regular(path, err);
    if (fd < 0)
        return false;
    struct bytes unparsed = {0};
    bool is_good = feed_parser(parser, fd, &unparsed, enough) || err_set(err, "%s: %m", path);
    if (is_good && parser->is_lost && !parser->has_header)
        is_good = err_set(err, "%s: %s", path, parser->damage.text);
    VEC_FREE(unparsed);
    jitdump_deinit(parser);
    close(fd);
    return is_good;
}

bool dumps_identify(struct named_file *file, struct err *err)
{
    struct jitdump parser;
    if (!survey(file->path, 1, &parser, err))
        return err_prefix(err, "cannot read the jitdump");
    if (!file->is_exact)
        file->pid = parser.has_header ? parser.pid : pid_in_name(file->path, "jit-", ".dump");
    return true;
}

void dumps_warn_unused(const struct named_file *file)
{
    struct jitdump parser;
    struct err err;
    survey(file->path, UINT64_MAX, &parser, &err);
    tool_warn("%s was not used: its %" PRIu64
              " code loads are for process %d, which ran no unnamed code in the "
              "recording; --jitdump PID:FILE names another",
              file->path, parser.loads, file->pid);
}

static void report(struct source *source, const struct dump *dump)
{
    const struct jitdump *parser = &dump->parser;
    const struct process *owner = dump->owner;
    bool is_cut = dump->leftover || !parser->has_header;
    if (parser->is_damaged)
        source_fail(source, "%s is damaged: %s; %" PRIu64 " code loads could be read", dump->path,
                    parser->damage.text, parser->loads);
    else if (is_cut && !owner->has_ended && host_knows(source, owner, source->latest_time))
        tool_warn("%s is not complete, as process %d still runs: code after its first %" PRIu64
                  " loads has no name yet",
                  dump->path, owner->pid, parser->loads);
    else if (is_cut)
        source_fail(source,
                    "%s is cut short after byte %" PRIu64 ": its %" PRIu64
                    " whole code loads are used, and later "
                    "code has no name",
                    dump->path, parser->position, parser->loads);
    if (dump->strays)
        tool_warn("%s: %" PRIu64 " code loads are left out: they are by other processes of its PID "
                  "namespace, which only a live pipeline can identify",
                  dump->path, dump->strays);
    if (source->options->verbose)
        tool_warn("%s: %" PRIu64 " code loads for process %d", dump->path, parser->loads, owner->pid);
}

void dumps_report(struct source *source)
{
    VEC_EACH (dump, source->dumps) {
        dump_read(*dump);
        stop_reading(*dump);
        dump_check_times(*dump);
        report(source, *dump);
    }
}

void dumps_deinit(struct source *source)
{
    VEC_EACH (each, source->dumps) {
        struct dump *dump = *each;
        stop_reading(dump);
        table_deinit(&dump->children);
        VEC_FREE(dump->pending);
        free(dump->path);
        free(dump);
    }
    VEC_FREE(source->dumps);
    VEC_FREE(source->active_dumps);
}
