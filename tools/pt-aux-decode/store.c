#include "store.h"

#include <unistd.h>

#define STORE_MEMORY (48 * MIB)

void store_init(struct store *store)
{
    *store = (struct store){.fd = -1};
}

void store_deinit(struct store *store)
{
    if (store->fd >= 0)
        close(store->fd);
}

bool store_put(struct store *store, const uint8_t *bytes, uint32_t size, bool is_lent, struct stored *stored,
               struct err *err)
{
    *stored = (struct stored){.bytes = bytes, .size = size};
    if (is_lent || !size)
        return true;
    if (store->in_memory + size <= STORE_MEMORY) {
        stored->bytes = memcpy(mem_resize(NULL, size, 1), bytes, size);
        stored->is_owned = true;
        store->in_memory += size;
        return true;
    }
    if (store->fd < 0 && (store->fd = file_scratch(err)) < 0)
        return false;
    if (!file_write_at(store->fd, bytes, size, store->file_end))
        return err_set(err, "cannot hold trace in a scratch file: %m; set TMPDIR to a folder with room");
    *stored = (struct stored){.offset = store->file_end, .size = size};
    store->file_end += size;
    store->in_file += size;
    return true;
}

bool store_read(const struct store *store, const struct stored *stored, size_t start, size_t size,
                struct bytes *into, struct err *err)
{
    if (stored->bytes)
        bytes_append(into, stored->bytes + start, size);
    else if (!file_read_at(store->fd, bytes_add(into, size), size, stored->offset + start))
        return err_set(err, "cannot read trace back from a scratch file: %m");
    return true;
}

void store_release(struct store *store, struct stored *stored)
{
    if (stored->is_owned) {
        free((uint8_t *)stored->bytes);
        store->in_memory -= stored->size;
    } else if (!stored->bytes && (store->in_file -= stored->size) == 0) {
        store->file_end = 0;
    }
    *stored = (struct stored){0};
}
