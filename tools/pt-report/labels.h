/* The cells that describe code. Each is worked out once for a function or place. */
#pragma once

#include "options.h"
#include "rows.h"

struct label_cache {
    const char **at;
    size_t count, capacity;
};

struct labels {
    struct profile *profile;
    struct rows *rows;
    bool full_source_path;
    bool shows_dso[END_TO + 1];                           /* by enum key_end */
    struct label_cache caches[KEY_SRCFILE - KEY_DSO + 2]; /* by key; then symbols with their object */
};

void labels_init(struct labels *labels, struct profile *profile, struct rows *rows,
                 const struct report_options *options);
void labels_deinit(struct labels *labels);

/* For a key among FUNCTION_KEYS. */
struct cell label_function(struct labels *labels, const struct key *key, const struct function *function);
/* For a key among CODE_KEYS. */
struct cell label_place(struct labels *labels, const struct key *key, const struct place *place);

/* A source file as reports show it. */
const char *source_name(const char *path, bool full_source_path);
