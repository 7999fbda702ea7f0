/* The command line that pt-report, pt-script and pt-export share. */
#include "profile/profile.h"

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct profile_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->selection;
        state->child_inputs[1] = &options->symbols;
        return 0;
    case 'o':
        options->output_path = argument;
        return 0;
    case ARGP_KEY_ARGS:
        options->paths = state->argv + state->next;
        options->path_count = (size_t)(state->argc - state->next);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option option_table[] = {
    {"output", 'o', "FILE", 0, "Write to FILE instead of standard output", 0},
    {0},
};

static const struct argp_child children[] = {
    {.argp = &selection_argp, .header = "Selection:", .group = 10},
    {.argp = &symbols_argp, .header = "Where code and symbols are:", .group = 11},
    {0},
};

const struct argp profile_argp = {.options = option_table, .parser = parse_option, .children = children};
