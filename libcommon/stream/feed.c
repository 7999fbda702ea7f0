#include "stream/feed.h"

#include "base/parse.h"
#include "base/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WINDOW_SIZE = 1024 * 1024,
    READ_AHEAD = 16 * 1024
};

void feed_init_memory(struct feed *feed, const uint8_t *data, size_t size)
{
    *feed = (struct feed){.at = data,
                          .end = size ? data + size : data,
                          .file = {data, size},
                          .name = "memory",
                          .fd = -1,
                          .ended = true};
}

static bool attach(struct feed *feed, struct err *err)
{
    struct stat status;
    if (feed->fd < 0 || fstat(feed->fd, &status) < 0)
        return err_set(err, "%m");
    if (S_ISDIR(status.st_mode))
        return err_set(err, "%s", strerror(EISDIR));
    if (isatty(feed->fd))
        return err_set(err, "it is a terminal; name a recording, or pipe one in");
    feed->is_pipe = !S_ISREG(status.st_mode) || lseek(feed->fd, 0, SEEK_CUR) != 0;
    if (feed->is_pipe) {
        file_widen_pipe(feed->fd);
        return true;
    }
    feed->ended = feed->owns_file = true;
    if (!file_map(feed->fd, &feed->file, err))
        return false;
    feed->at = feed->file.data;
    feed->end = feed->at ? feed->at + feed->file.size : NULL;
    return true;
}

bool feed_init(struct feed *feed, const char *path, struct err *err)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *feed = (struct feed){.name = is_stdin ? "standard input" : path,
                          .fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY)};
    if (attach(feed, err))
        return true;
    err_prefix(err, "cannot read %s", feed->name);
    feed_deinit(feed);
    return false;
}

void feed_close_file(struct feed *feed)
{
    if (feed->fd > STDIN_FILENO)
        close(feed->fd);
    feed->fd = -1;
}

void feed_deinit(struct feed *feed)
{
    if (feed->owns_file)
        file_unmap(&feed->file);
    feed_close_file(feed);
    feed->at = feed->end = NULL;
    VEC_FREE(feed->window);
}

/* Moves what is left to the window's start, and makes room for `size` bytes there. */
static void slide(struct feed *feed, size_t size)
{
    size_t left = (size_t)(feed->end - feed->at), start = feed->position % 8;
    if (left)
        memmove(feed->window.at + start, feed->at, left);
    VEC_RESERVE(feed->window, MAX(start + size, WINDOW_SIZE));
    feed->at = feed->window.at + start;
    feed->end = feed->at + left;
}

size_t feed_refill(struct feed *feed, size_t size)
{
    /* Reading only a little ahead leaves little to move, and keeps the window's start in the cache. */
    if (!feed->ended)
        slide(feed, size + READ_AHEAD);
    while (!feed->ended && (size_t)(feed->end - feed->at) < size) {
        if (feed->idle && poll(&(struct pollfd){.fd = feed->fd, .events = POLLIN}, 1, 0) == 0)
            feed->idle(feed->idle_context);
        ssize_t count = file_read_some(feed->fd, (uint8_t *)feed->end,
                                       size + READ_AHEAD - (size_t)(feed->end - feed->at));
        if (count < 0)
            feed->read_error = errno;
        feed->ended = count <= 0;
        feed->end += MAX(count, 0);
    }
    return (size_t)(feed->end - feed->at);
}

bool feed_wait(struct feed *feed, size_t size, uint64_t deadline)
{
    for (size_t left; !feed->ended && (left = (size_t)(feed->end - feed->at)) < size;) {
        const uint64_t now = monotonic_now(), wait = deadline > now ? deadline - now : 0;
        if (poll(&(struct pollfd){.fd = feed->fd, .events = POLLIN}, 1, (int)(wait / NS_PER_MILLISECOND)) <=
            0)
            return false;
        feed_refill(feed, left + 1);
    }
    return true;
}
