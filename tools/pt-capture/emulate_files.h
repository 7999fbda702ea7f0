/* The files that emulated processes map: their identity, their bytes where needed, and the points in them. */
#pragma once

#include "base/hash.h"
#include "emulate.h"
#include "emulate_shared.h"

struct mapped_files {
    struct writer *writer;
    struct timespec start; /* of the recording, by the clock of file times */
    struct table carried;
    struct images *watched;

    const char *point_names[POINT_COUNT]; /* NULL if not asked for */
    size_t namesakes[POINT_COUNT];        /* the most functions of that name that a file had */
    struct table point_offsets;           /* (image, point) to struct extents */
    struct arena arena;
};

void mapped_files_init(struct mapped_files *files, const struct emulate_request *request,
                       struct writer *writer);
void mapped_files_deinit(struct mapped_files *files);

/* False once a point's name has turned out to be that of too many functions. */
bool mapped_files_check(const struct mapped_files *files, struct err *err);
/* Completes `map` and writes it. */
struct file_answer mapped_files_add(struct mapped_files *files, struct rec_map map,
                                    const struct map_message *message, const char *path);
