/*
 * The files behind mappings. Each is opened when first seen, while its process can still lead to it, and is
 * put into the stream if later stages could not open it: deleted, replaced, a memfd, or in a container.
 */
#pragma once

#include "stream/writer.h"

struct images;

struct images *images_create(void);
void images_destroy(struct images *images);

/* Appends this machine's vDSO. */
void images_describe_vdso(struct images *images, struct bytes *into);
/*
 * Gives a mapping its build ID and identity. With `if_run`, its file is carried only once images_note_run()
 * has named the process: most of a whole system never runs.
 */
void images_identify(struct images *images, struct rec_map *map, uint64_t file_offset, bool if_run);
void images_note_run(struct images *images, int32_t pid);
/* Capture has stopped: the next images_write() looks at every file once more. */
void images_finish(struct images *images);

/* Whether a file was carried only after records that needed it. */
bool images_came_late(const struct images *images);

/* Writes the files that need carrying. This alone may run on another thread. */
void images_write(struct images *images, struct writer *writer);
