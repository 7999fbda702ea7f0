/*
 * --trigger, --start-at and --stop-at: hardware breakpoints on functions. Each fires once. A command that was
 * started here is also stopped by the kernel, in the breakpoint's own interrupt, until the trace has been
 * switched; so the moment does not depend on how soon this process gets to run.
 */
#pragma once

#include "command.h"
#include "waiter.h"

enum trigger_kind {
    TRIGGER_START,
    TRIGGER_SNAPSHOT,
    TRIGGER_STOP,
    TRIGGER_KINDS,
};

struct triggers;

/* `command` has not been started yet; it is NULL if the targets are running processes. */
struct triggers *triggers_create(const struct plan *plan, struct command *command, struct err *err);
void triggers_destroy(struct triggers *triggers);

/* Finds the functions and sets the breakpoints; a command must have been started by now. */
bool triggers_set(struct triggers *triggers, const struct targets *targets, struct err *err);

void triggers_watch(struct triggers *triggers, struct waiter *waiter);
/* Whether the function has now been entered. If so, the command stays stopped until triggers_resume(). */
bool triggers_fired(struct triggers *triggers, enum trigger_kind kind);
void triggers_resume(struct triggers *triggers);
/* Warns of each that never fired. */
void triggers_report(const struct triggers *triggers);
