/* Fetches files by build ID. The client library is loaded only if DEBUGINFOD_URLS is set: it starts slowly.
 */
#include "base/tool.h"
#include "state.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#define LIBRARY "libdebuginfod.so.1"

struct debuginfod {
    debuginfod_client *client; /* NULL if it cannot be used */
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo, *find_executable;
    __typeof__(debuginfod_end) *end;
};

static struct debuginfod *debuginfod_create(void)
{
    struct debuginfod *debuginfod = NEW(struct debuginfod);
    if (!*(getenv(DEBUGINFOD_URLS_ENV_VAR) ?: ""))
        return debuginfod;
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    if (!library) {
        tool_warn("cannot use DEBUGINFOD_URLS: %s; install libdebuginfod", dlerror());
        return debuginfod;
    }
    __typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    debuginfod->find_debuginfo = dlsym(library, "debuginfod_find_debuginfo");
    debuginfod->find_executable = dlsym(library, "debuginfod_find_executable");
    debuginfod->end = dlsym(library, "debuginfod_end");
    debuginfod->client = begin();
    return debuginfod;
}

int debuginfod_fetch(struct symbols *symbols, const struct build_id *id, bool wants_debug)
{
    if (!symbols->debuginfod)
        symbols->debuginfod = debuginfod_create();
    const struct debuginfod *debuginfod = symbols->debuginfod;
    if (!debuginfod->client)
        return -1;
    int fd = (wants_debug ? debuginfod->find_debuginfo
                          : debuginfod->find_executable)(debuginfod->client, id->bytes, id->size, NULL);
    return MAX(fd, -1);
}

void debuginfod_destroy(struct debuginfod *debuginfod)
{
    if (debuginfod && debuginfod->client)
        debuginfod->end(debuginfod->client);
    free(debuginfod);
}
