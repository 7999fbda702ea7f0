#include "profile/calls.h"

/* GCC and LLVM name the rarely run part of a function NAME.cold or NAME.cold.N, also inside "[clone ...]". */
bool is_cold_part(const char *name)
{
    static const char suffix[] = ".cold";
    const char *found = strstr(name, suffix);
    return found && strchr(".])", found[sizeof suffix - 1]);
}

/* Nothing in flow tells a jump that starts a coroutine from a tail call: libc's, Boost's and Go's are named.
 */
static bool switches_stacks(const char *name)
{
    static const char *const names[] = {"setcontext", "swapcontext", "jump_fcontext", "ontop_fcontext",
                                        "gogo"};
    name += strspn(name, "_");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (*name == *names[i] && strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static struct call_code describe(void *context, struct image *image, uint64_t offset, bool is_kernel)
{
    const struct place *place = profile_image_place(context, image, offset, is_kernel);
    const struct symbol *symbol = place->symbol;
    /* Functions take the odd scopes; the unknown code of each image takes an even one. */
    if (!symbol)
        return (struct call_code){place->function, 2 * (image ? image->index + 3 : 1U + is_kernel),
                                  CODE_IS_UNKNOWN};
    return (struct call_code){place->function, 2 * place->function->index + 1,
                              (symbol->offset == offset ? CODE_IS_START : 0U) |
                                  (symbol->is_nameless ? CODE_IS_NAMELESS : 0U) |
                                  (switches_stacks(symbol->name) ? CODE_SWITCHES : 0U) |
                                  (is_cold_part(symbol->name) ? CODE_IS_PART : 0U)};
}

struct calls *profile_calls_create(struct profile *profile, struct calls_visitor visitor)
{
    visitor.describe = describe;
    visitor.describe_context = profile;
    return calls_create(&visitor);
}

bool profile_calls_put(struct calls *calls, struct item *item, struct err *err)
{
    if (item->kind == ITEM_FLOW) {
        struct call_thread *thread = calls_thread(calls, &item->batch, err);
        return thread && calls_run(calls, thread, &item->batch, err);
    }
    if (item->kind == ITEM_RETIRE)
        calls_retire(calls, item->dictionary);
    else
        calls_apply(calls, item->recording, item->rec);
    return true;
}
