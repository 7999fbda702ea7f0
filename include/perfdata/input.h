/*
 * The one reader of every tool: streams and perf.data, from files and pipes, as records in causal order.
 * Every source that is opened is closed, with END_DAMAGED if it was cut short.
 */
#pragma once

#include "base/tool.h"
#include "stream/writer.h"

struct input;

/*
 * Reads the paths one after another; none, or "-", is standard input. Fails if one cannot be opened, if the
 * first is no recording, or if one is also `output_path`. With a pipe, the first Ctrl-C is let pass.
 */
struct input *input_open(char *const *paths, size_t count, const char *output_path, struct err *err);
/* Over bytes in memory, which are aligned to 8 and outlive the input. */
struct input *input_open_memory(const uint8_t *data, size_t size, struct err *err);

/* `idle` is called before waiting for a pipe: a filter passes on what it holds. */
void input_on_idle(struct input *input, void (*idle)(void *context), void *context);
/* The usual case: flush `writer`. */
void input_flush_on_idle(struct input *input, struct writer *writer);

/* The caller reads no call chains, so samples may come without. It says so before the first record. */
void input_skip_chains(struct input *input);

/* Valid until the next call; NULL at the end. It may be REC_BORROWED. */
const struct rec *input_next(struct input *input);

/* Waits until input_next() can go on. False if monotonic_now() reaches `deadline` first. */
bool input_wait(struct input *input, uint64_t deadline);

enum input_outlook {
    INPUT_OPENS_NO_MORE,
    INPUT_OPENS_MORE,
    INPUT_MAY_OPEN_MORE, /* a pipe */
};

/* Whether further header records are to come. The first call reads through a stream that is a file. */
enum input_outlook input_outlook(struct input *input);

/* Whether anything read so far was cut short or damaged, here or in an earlier stage. */
bool input_damaged(const struct input *input);

/* Says on standard error what was wrong with the input, if anything, and returns the status to exit with. */
enum tool_status input_close(struct input *input);

/* Fails if an input cannot be read, or is also the output. input_open() does this itself. */
bool input_check_paths(char *const *paths, size_t count, const char *output_path, struct err *err);
