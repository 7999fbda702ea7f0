#include "perfdata/input.h"

#include "importer.h"
#include "stream/reader.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    PROGRESS_STEP = 1024 * 1024
};

/* An input that was read to its end. Its bytes stay mapped while records may still borrow from them. */
struct opened {
    struct feed feed;
    char *data_path; /* of the file in a folder */
    struct importer *importer;
    uint64_t released;              /* of a stream that is a file: the pages before this are let go */
    uint64_t headers, header_total; /* so far; and in all, once they are counted */
};

struct input {
    const uint8_t *at, *end; /* imported records that are not yet given out */
    struct reader *reader;
    struct opened *current;
    struct bytes imported;
    VEC(struct opened *) lenders;
    char *const *paths;
    size_t paths_left;
    uint64_t progress_due;
    struct progress progress;
    void (*idle)(void *context);
    void *idle_context;
    VEC(char *) complaints;
    bool marked_damaged; /* the current input has an END_DAMAGED */
    bool skips_chains;
};

static void opened_destroy(struct opened *opened)
{
    importer_destroy(opened->importer);
    feed_deinit(&opened->feed);
    free(opened->data_path);
    free(opened);
}

static bool start_reading(struct input *input, struct opened *opened, const char *folder, struct err *err)
{
    struct feed *feed = &opened->feed;
    if (feed->is_pipe)
        tool_survive_interrupt();
    feed->idle = input->idle;
    feed->idle_context = input->idle_context;
    if (reader_recognizes(feed))
        input->reader = reader_create(feed);
    else if (importer_recognizes(feed))
        opened->importer = importer_create(feed, folder, &input->progress, err);
    else if (feed->read_error)
        err_set(err, "%s", strerror(feed->read_error));
    else if (!feed_need(feed, 1))
        err_set(err, "it is empty%s", feed->is_pipe ? "; did the command before this one fail?" : "");
    else
        err_set(err, "it is neither a pt stream nor a perf.data file");
    if (!input->reader && !opened->importer) {
        err_prefix(err, "cannot read %s", folder ? folder : feed->name);
        opened_destroy(opened);
        return false;
    }
    if (opened->importer && input->skips_chains)
        importer_skip_chains(opened->importer);
    if (!feed->is_pipe)
        feed_close_file(feed); /* a tool may have thousands open */
    input->current = opened;
    input->progress_due = feed->is_pipe ? UINT64_MAX : 0;
    return true;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool open_next(struct input *input, struct err *err)
{
    const char *path = *input->paths++;
    input->paths_left--;
    struct opened *opened = NEW(struct opened);
    if (is_folder(path)) {
        struct stat status;
        opened->data_path = mem_format("%s/data", path);
        if (stat(opened->data_path, &status) < 0 || !S_ISREG(status.st_mode)) {
            free(opened->data_path);
            free(opened);
            return err_set(err, "cannot read %s: it is a folder, and not one that perf record made", path);
        }
    }
    if (feed_init(&opened->feed, opened->data_path ? opened->data_path : path, err))
        return start_reading(input, opened, opened->data_path ? path : NULL, err);
    opened_destroy(opened);
    return false;
}

/* "-" stands for `standard`. */
static bool identify(const char *path, int standard, struct stat *status)
{
    return (!path || strcmp(path, "-") == 0 ? fstat(standard, status) : stat(path, status)) == 0;
}

bool input_check_paths(char *const *paths, size_t count, const char *output_path, struct err *err)
{
    struct stat output, status;
    bool writes_file = identify(output_path, STDOUT_FILENO, &output) && S_ISREG(output.st_mode);
    for (size_t i = 0; i < count; i++) {
        bool is_stdin = strcmp(paths[i], "-") == 0;
        const char *name = is_stdin ? "standard input" : paths[i];
        if (!identify(paths[i], STDIN_FILENO, &status) || (!is_stdin && access(paths[i], R_OK) < 0))
            return err_set(err, "cannot read %s: %m", name);
        if (writes_file && status.st_dev == output.st_dev && status.st_ino == output.st_ino)
            return err_set(err, "cannot read %s: it is also the output; write to another file", name);
    }
    return true;
}

struct input *input_open(char *const *paths, size_t count, const char *output_path, struct err *err)
{
    static char *const standard_input[] = {"-"};
    struct input *input = NEW(struct input);
    input->paths = count ? paths : standard_input;
    input->paths_left = count ? count : 1;
    progress_init(&input->progress);
    if (input_check_paths(input->paths, input->paths_left, output_path, err) && open_next(input, err))
        return input;
    progress_finish(&input->progress);
    free(input);
    return NULL;
}

struct input *input_open_memory(const uint8_t *data, size_t size, struct err *err)
{
    struct input *input = NEW(struct input);
    struct opened *opened = NEW(struct opened);
    feed_init_memory(&opened->feed, data, size);
    if (start_reading(input, opened, NULL, err))
        return input;
    free(input);
    return NULL;
}

void input_on_idle(struct input *input, void (*idle)(void *context), void *context)
{
    input->idle = idle;
    input->idle_context = context;
    if (input->current) {
        input->current->feed.idle = idle;
        input->current->feed.idle_context = context;
    }
}

void input_skip_chains(struct input *input)
{
    input->skips_chains = true;
    if (input->current->importer)
        importer_skip_chains(input->current->importer);
}

static void flush_writer(void *writer)
{
    writer_flush(writer);
}

void input_flush_on_idle(struct input *input, struct writer *writer)
{
    input_on_idle(input, flush_writer, writer);
}

static const struct err *current_damage(const struct input *input)
{
    if (!input->current)
        return NULL;
    return input->reader ? reader_damage(input->reader) : importer_damage(input->current->importer);
}

static void finish_current(struct input *input)
{
    struct opened *opened = input->current;
    const struct err *damage = current_damage(input);
    if (damage)
        VEC_PUSH(input->complaints, mem_format("%s is damaged: %s", opened->feed.name, damage->text));
    else if (input->marked_damaged)
        VEC_PUSH(input->complaints,
                 mem_format("%s is incomplete: an earlier stage failed, or its input was damaged",
                            opened->feed.name));
    reader_destroy(input->reader);
    input->reader = NULL;
    input->current = NULL;
    input->marked_damaged = false;
    if (opened->importer) {
        feed_close_file(&opened->feed);
        VEC_PUSH(input->lenders, opened);
    } else {
        opened_destroy(opened);
    }
}

/* Keeps the resident set small, however long the file is. */
static void release_behind(const struct feed *feed, uint64_t position, uint64_t *released)
{
    if (feed->owns_file && position - *released >= PROGRESS_STEP) {
        file_release(&feed->file, *released, position);
        *released = position;
    }
}

static const struct rec *next_of_stream(struct input *input)
{
    const struct rec *rec = reader_next(input->reader);
    const struct feed *feed = &input->current->feed;
    if (UNLIKELY(feed->position >= input->progress_due)) {
        input->progress_due = feed->position + PROGRESS_STEP;
        progress_update(&input->progress, feed->position, feed->file.size);
        release_behind(feed, feed->position, &input->current->released);
    }
    input->current->headers += rec && rec->type == REC_HEADER;
    if (UNLIKELY(rec && rec->type == REC_END) && (REC_AS(end, rec)->flags & END_DAMAGED))
        input->marked_damaged = true;
    return rec;
}

static inline const struct rec *next_imported(struct input *input)
{
    const struct rec *rec = (const struct rec *)input->at;
    input->at += rec->size;
    return rec;
}

static bool import_more(struct input *input)
{
    input->imported.count = 0;
    if (!importer_next(input->current->importer, &input->imported))
        return false;
    input->at = input->imported.at;
    input->end = input->at + input->imported.count;
    return true;
}

__attribute__((noinline)) static const struct rec *next_slowly(struct input *input)
{
    while (input->current || input->paths_left) {
        struct err err;
        const struct rec *rec;
        if (!input->current) {
            if (!open_next(input, &err))
                VEC_PUSH(input->complaints, mem_string(err.text));
        } else if (input->reader && (rec = next_of_stream(input))) {
            return rec;
        } else if (!input->reader && import_more(input)) {
            return next_imported(input);
        } else {
            finish_current(input);
        }
    }
    progress_finish(&input->progress);
    return NULL;
}

const struct rec *input_next(struct input *input)
{
    return input->at != input->end ? next_imported(input) : next_slowly(input);
}

bool input_wait(struct input *input, uint64_t deadline)
{
    return !input->reader || reader_wait(input->reader, deadline);
}

static uint64_t count_headers(const struct feed *file)
{
    struct feed feed;
    uint64_t count = 0, released = 0;
    feed_init_memory(&feed, file->file.data, file->file.size);
    struct reader *reader = reader_create(&feed);
    while (reader_skim(reader, &count))
        release_behind(file, feed.position, &released);
    reader_destroy(reader);
    feed_deinit(&feed);
    return count;
}

enum input_outlook input_outlook(struct input *input)
{
    struct opened *opened = input->current;
    if (input->paths_left)
        return INPUT_OPENS_MORE;
    if (!input->reader)
        return INPUT_OPENS_NO_MORE;
    if (opened->feed.is_pipe)
        return INPUT_MAY_OPEN_MORE;
    if (!opened->header_total)
        opened->header_total = count_headers(&opened->feed);
    return opened->headers < opened->header_total ? INPUT_OPENS_MORE : INPUT_OPENS_NO_MORE;
}

bool input_damaged(const struct input *input)
{
    return input->complaints.count || input->marked_damaged || current_damage(input);
}

enum tool_status input_close(struct input *input)
{
    if (!input)
        return TOOL_DONE;
    progress_finish(&input->progress);
    if (input->current)
        finish_current(input);
    enum tool_status status = input->complaints.count ? TOOL_FAILED : TOOL_DONE;
    VEC_EACH (complaint, input->complaints) {
        tool_warn("%s", *complaint);
        free(*complaint);
    }
    VEC_EACH (opened, input->lenders)
        opened_destroy(*opened);
    VEC_FREE(input->complaints);
    VEC_FREE(input->lenders);
    VEC_FREE(input->imported);
    free(input);
    return status;
}
