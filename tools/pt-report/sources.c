#include "sources.h"

#include "base/file.h"

#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOURCE_LIMIT_BYTES (64 * MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct source_file {
    char *text;
    VEC(const char *) lines;
};

/* NULL if the file cannot be read. The path comes from a recording, and may name anything. */
static char *read_text(const char *path, size_t *size)
{
    struct err unused;
    struct stat status;
    int fd = file_open_regular(path, &unused);
    if (fd < 0)
        return NULL;
    char *text = NULL;
    if (fstat(fd, &status) == 0 && (size_t)status.st_size <= SOURCE_LIMIT_BYTES) {
        *size = (size_t)status.st_size;
        text = NEW_ARRAY(char, *size + 1);
        if (!file_read_at(fd, text, *size, 0))
            *size = 0;
    }
    close(fd);
    return text;
}

static struct source_file read_source(const char *path)
{
    size_t size = 0;
    struct source_file file = {.text = read_text(path, &size)};
    if (!file.text)
        return file;
    char *at = file.text, *end = at + size;
    if (strncmp(at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        at += strlen(BYTE_ORDER_MARK);
    while (at < end) {
        char *newline = memchr(at, '\n', (size_t)(end - at));
        char *stop = newline ? newline : end, *next = stop + 1;
        while (stop > at && isspace((uint8_t)stop[-1]))
            stop--;
        *stop = 0;
        for (char *tab = at; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        VEC_PUSH(file.lines, at + strspn(at, " "));
        at = next;
    }
    return file;
}

const char *sources_line(struct sources *sources, const char *path, uint32_t line)
{
    uint32_t index = intern(&sources->paths, path, strlen(path));
    if (index == sources->files.count)
        VEC_PUSH(sources->files, read_source(path));
    const struct source_file *file = &sources->files.at[index];
    return line && line <= file->lines.count ? file->lines.at[line - 1] : "";
}

void sources_deinit(struct sources *sources)
{
    VEC_EACH (file, sources->files) {
        free(file->text);
        VEC_FREE(file->lines);
    }
    VEC_FREE(sources->files);
    interner_deinit(&sources->paths);
}
