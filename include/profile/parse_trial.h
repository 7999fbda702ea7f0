/*
 * libtraceevent's parser crashes on some format texts, and those come from the recording. So a child process
 * parses each text first. It serves until one kills it.
 */
#pragma once

#include "base/mem.h"

#include <sys/types.h>

/* The parser recurses, so this bounds its stack. The kernel's longest format is near 20 KB. */
#define FORMAT_LIMIT (64 * KIB)

/* All zeros has no child yet. */
struct parse_trial {
    pid_t child;
    int socket;
};

/* `size` is from 1 to FORMAT_LIMIT. */
bool parse_trial_survives(struct parse_trial *trial, const char *format, size_t size);
void parse_trial_deinit(struct parse_trial *trial);
