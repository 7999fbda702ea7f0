/* The call stacks of flow/calls.h, with the functions of a profile in their frames. */
#pragma once

#include "flow/calls.h"
#include "profile/profile.h"

/* Sets the visitor's `describe` itself. End with calls_finish() and calls_destroy(). */
struct calls *profile_calls_create(struct profile *profile, struct calls_visitor visitor);
/* Takes every item of the profile, and uses up the batch of flow. A failure leaves no right answer. */
bool profile_calls_put(struct calls *calls, struct item *item, struct err *err);

/* Whether the name is that of a detached part of some function. */
bool is_cold_part(const char *name);
