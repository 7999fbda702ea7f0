#include "blocks.h"

#include <inttypes.h>

enum {
    POKE_WINDOW = 64 * 1024,
    X86_INVALID_BYTE = 0x06,
    ENTRY_WORDS = sizeof(struct block_entry) / sizeof(uint32_t),
    ENTRIES_PER_RECORD = 32 * 1024,
};

/* Everything that the bytes and names of a region depend on. */
struct region_key {
    uint64_t image, start, end, pokes, mode;
    uint64_t bias, is_pinned;
    uint64_t naming_image, naming_shift;
};

static void add_region(struct blocks *blocks, struct region region, const struct mapping *namer,
                       enum cpu_mode mode)
{
    struct rec_region rec = {
        .head = rec_head(REC_REGION, blocks->recording->header.head.source, 0),
        .dictionary = blocks->dictionary,
        .mode = mode,
        .image = namer ? namer->image->key : 0,
        .bias = namer ? namer->bias : 0,
    };
    REC_APPEND_FIXED(&blocks->definitions, rec);
    VEC_PUSH(blocks->regions, region);
}

void blocks_init(struct blocks *blocks, struct shared *shared, struct recording *recording,
                 uint32_t dictionary)
{
    *blocks = (struct blocks){.shared = shared, .recording = recording, .dictionary = dictionary};
    intern(&blocks->region_keys, "", 0);
    add_region(blocks, (struct region){0}, NULL, MODE_UNKNOWN);
    VEC_PUSH(blocks->nodes, (struct node){.state = NODE_MISSING});
}

void blocks_deinit(struct blocks *blocks)
{
    VEC_FREE(blocks->nodes);
    VEC_FREE(blocks->regions);
    VEC_FREE(blocks->entries);
    VEC_FREE(blocks->definitions);
    table_deinit(&blocks->by_address);
    interner_deinit(&blocks->region_keys);
}

static bool poke_touches(const struct poke *poke, uint64_t start, uint64_t end)
{
    return poke->address < end && poke->address + MAX(poke->before_size, poke->after_size) > start;
}

uint32_t blocks_region(struct blocks *blocks, const struct mapping *mapping, const struct mapping *namer,
                       const struct address_range *range, enum cpu_mode mode, uint64_t time, bool unshifted)
{
    struct region region = {.image = mapping->image, .range = *range, .bias = mapping->bias, .time = time};
    uint64_t pokes = 0;
    if (mode == MODE_KERNEL)
        VEC_EACH (poke, blocks->recording->pokes)
            if (poke_touches(poke, range->start, range->end + BLOCK_MAX_SIZE)) {
                region.is_poked = true;
                pokes += poke->time <= time;
            }
    struct region_key key = {mapping->image->key,
                             range->start - mapping->bias,
                             range->end - mapping->bias,
                             pokes,
                             mode,
                             unshifted ? mapping->bias : 0,
                             unshifted,
                             namer->image->key,
                             namer->bias - mapping->bias};
    uint32_t index = intern(&blocks->region_keys, &key, sizeof key);
    if (index == blocks->regions.count)
        add_region(blocks, region, namer, mode);
    return index;
}

struct address_range blocks_poke_window(uint64_t address)
{
    uint64_t start = address & -(uint64_t)POKE_WINDOW;
    return (struct address_range){start, start + MIN(POKE_WINDOW, UINT64_MAX - start)};
}

uint32_t blocks_node(struct blocks *blocks, uint32_t region, uint64_t address, enum isa isa)
{
    union table_value *value = table_put(&blocks->by_address, (uint64_t)region << 4 | isa, address);
    if (!value->number) {
        struct address_range range = blocks->regions.at[region].range;
        value->number = blocks->nodes.count;
        VEC_PUSH(blocks->nodes,
                 (struct node){.block = {.address = address, .region = region, .isa = isa & 15},
                               .state = range.start <= address && address < range.end ? NODE_UNREAD
                                                                                      : NODE_FOREIGN});
    }
    return (uint32_t)value->number;
}

uint32_t blocks_link(struct blocks *blocks, uint32_t node, bool taken)
{
    const struct node *from = &blocks->nodes.at[node];
    uint64_t address =
        from->block.address + from->block.size + (taken ? (uint64_t)from->block.displacement : 0);
    uint32_t next =
        blocks_node(blocks, from->block.region, address, taken ? from->target_isa : from->block.isa);
    blocks->nodes.at[node].next[taken] = next;
    return next;
}

static const uint8_t *image_bytes(struct blocks *blocks, struct image *image, uint64_t offset, size_t *size,
                                  struct err *err)
{
    uint64_t skip = offset - blocks->window.offset;
    if (image != blocks->window.image || skip >= blocks->window.size) {
        pthread_mutex_lock(&blocks->shared->lock);
        const uint8_t *bytes = symbols_code(blocks->shared->symbols, image, offset, size, err);
        pthread_mutex_unlock(&blocks->shared->lock);
        if (!bytes)
            return NULL;
        blocks->window = (struct code_window){image, offset, bytes, *size};
        skip = 0;
    }
    *size = blocks->window.size - skip;
    return blocks->window.bytes + skip;
}

static void overlay(uint8_t *bytes, uint64_t address, size_t size, uint64_t patch_address,
                    const uint8_t *patch, size_t patch_size)
{
    uint64_t start = MAX(address, patch_address), end = MIN(address + size, patch_address + patch_size);
    if (start < end && start - address < size && start - patch_address < patch_size)
        memcpy(bytes + (start - address), patch + (start - patch_address), end - start);
}

/* The kernel's code was copied at some unknown time, so later pokes are undone and earlier ones redone. */
static void apply_pokes(struct blocks *blocks, uint8_t *bytes, uint64_t address, size_t size, uint64_t time)
{
    const struct recording *recording = blocks->recording;
    pthread_mutex_lock(&blocks->shared->lock);
    size_t past = recording->pokes.count;
    for (; past && recording->pokes.at[past - 1].time > time; past--) {
        const struct poke *poke = &recording->pokes.at[past - 1];
        overlay(bytes, address, size, poke->address, poke->before, poke->before_size);
    }
    for (size_t i = 0; i < past; i++) {
        const struct poke *poke = &recording->pokes.at[i];
        overlay(bytes, address, size, poke->address, poke->after, poke->after_size);
    }
    pthread_mutex_unlock(&blocks->shared->lock);
}

/* The code at a node: in place, or in `copy` if it lies in two pieces or was poked. Sets `size` to 0 if none.
 */
static const uint8_t *fetch(struct blocks *blocks, const struct block_entry *block,
                            uint8_t copy[static BLOCK_MAX_SIZE], size_t *size, struct err *err)
{
    const struct region *region = &blocks->regions.at[block->region];
    *size = 0;
    for (size_t more; *size < BLOCK_MAX_SIZE; *size += more) {
        const uint8_t *bytes =
            image_bytes(blocks, region->image, block->address - region->bias + *size, &more, err);
        if (!bytes || !more)
            break;
        if (!*size && more >= BLOCK_MAX_SIZE && !region->is_poked) {
            *size = more;
            return bytes;
        }
        more = MIN(more, BLOCK_MAX_SIZE - *size);
        memcpy(copy + *size, bytes, more);
    }
    if (region->is_poked) {
        /* BPF programs and trampolines exist only as pokes. */
        if (!*size && region->image->kind == IMAGE_KSYMBOL) {
            *size = MIN(BLOCK_MAX_SIZE, region->range.end - block->address);
            memset(copy, X86_INVALID_BYTE, *size);
        }
        apply_pokes(blocks, copy, block->address, *size, region->time);
    }
    return copy;
}

static bool classify(struct blocks *blocks, enum isa isa, uint64_t address, const uint8_t *bytes, size_t size,
                     struct instruction *instruction)
{
    return isa <= ISA_X86_16 ? x86_classify(&blocks->x86, isa, bytes, size, instruction)
                             : arm_classify(isa, address, bytes, size, instruction);
}

static uint32_t define_block(struct blocks *blocks, const struct block_entry *block)
{
    VEC_RESERVE(blocks->entries, 1 + ENTRY_WORDS);
    blocks->entries.at[blocks->entries.count] = 0;
    memcpy(blocks->entries.at + blocks->entries.count + 1, block, sizeof *block);
    blocks->entries.count += 1 + ENTRY_WORDS;
    blocks->numbers += 2;
    if (blocks->entries.count >= ENTRIES_PER_RECORD)
        blocks_flush(blocks);
    return blocks->numbers - 2;
}

void blocks_read(struct blocks *blocks, uint32_t index)
{
    struct node *node = &blocks->nodes.at[index];
    struct block_entry *block = &node->block;
    uint8_t copy[BLOCK_MAX_SIZE];
    struct err ignored;
    size_t size;
    const uint8_t *bytes = fetch(blocks, block, copy, &size, &ignored);
    uint64_t room = blocks->regions.at[block->region].range.end - block->address;

    struct instruction last = {0};
    while (block->count < BLOCK_MAX_INSTRUCTIONS && block->size < MIN(room, size) && !last.kind &&
           !last.atom &&
           classify(blocks, block->isa, block->address + block->size, bytes + block->size, size - block->size,
                    &last)) {
        block->lengths |= (uint64_t)last.length << (4 * block->count++);
        block->size += last.length;
        block->kind = last.kind;
        block->flags = last.flags & 15U;
        block->displacement = last.displacement;
        node->target_isa = last.target_isa;
        node->atom = last.atom;
    }
    node->state = block->count ? NODE_READY : NODE_MISSING;
    if (block->count)
        node->number = define_block(blocks, block);
}

size_t blocks_copy_code(struct blocks *blocks, uint32_t node, uint8_t code[static BLOCK_MAX_SIZE])
{
    const struct block_entry *block = &blocks->nodes.at[node].block;
    const struct region *region = &blocks->regions.at[block->region];
    if (!region->image)
        return 0;
    struct err ignored;
    size_t size;
    const uint8_t *bytes = fetch(blocks, block, code, &size, &ignored);
    size = MIN(size, MIN(BLOCK_MAX_SIZE, region->range.end - block->address));
    memmove(code, bytes, size);
    return size;
}

enum gap_reason blocks_explain(struct blocks *blocks, uint32_t node, struct err *err)
{
    const struct block_entry *block = &blocks->nodes.at[node].block;
    const struct region *region = &blocks->regions.at[block->region];
    if (!region->image) {
        err_set(err, "no code: the recording has no mapping at this address");
        return GAP_NO_CODE;
    }
    uint8_t copy[BLOCK_MAX_SIZE];
    size_t size;
    err_set(err, "%s: too short", region->image->name);
    fetch(blocks, block, copy, &size, err);
    if (!size) {
        err_prefix(err, "no code");
        return GAP_NO_CODE;
    }
    err_set(err, "%s has no known instruction at offset %#" PRIx64, region->image->name,
            block->address - region->bias);
    return GAP_MISMATCH;
}

uint32_t blocks_number(struct blocks *blocks, const struct block_entry *block)
{
    /* Nodes leave the top bit of this key clear. */
    uint64_t shape = hash_bytes(block, sizeof *block, 0) | UINT64_C(1) << 63;
    union table_value *value = table_put(&blocks->by_address, shape, block->address);
    if (!value->number)
        value->number = define_block(blocks, block) + 1;
    return (uint32_t)value->number - 1;
}

uint32_t blocks_define_path(struct blocks *blocks, const uint32_t *steps, uint32_t count)
{
    VEC_RESERVE(blocks->entries, 1 + count);
    blocks->entries.at[blocks->entries.count] = count;
    memcpy(blocks->entries.at + blocks->entries.count + 1, steps, count * sizeof *steps);
    blocks->entries.count += 1 + count;
    blocks->numbers++;
    if (blocks->entries.count >= ENTRIES_PER_RECORD)
        blocks_flush(blocks);
    return blocks->numbers - 1;
}

void blocks_flush(struct blocks *blocks)
{
    if (!blocks->entries.count)
        return;
    struct rec_paths rec = {.head = rec_head(REC_PATHS, blocks->recording->header.head.source, 0),
                            .dictionary = blocks->dictionary,
                            .first = blocks->first_entry};
    REC_APPEND(&blocks->definitions, rec,
               {&rec.entries, blocks->entries.at, blocks->entries.count * sizeof(uint32_t)});
    blocks->entries.count = 0;
    blocks->first_entry = blocks->numbers;
}
