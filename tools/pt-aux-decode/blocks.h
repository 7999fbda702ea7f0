/*
 * The block cache: code that has been disassembled once, and the dictionary that numbers it for the stream.
 *
 * A node is keyed by a region, which is a range of an image, so all processes share it. It has the address
 * of the region's first placement; the region's `shift` says where the current process has it.
 */
#pragma once

#include "isa.h"
#include "job.h"

enum node_state {
    NODE_UNREAD,
    NODE_READY,
    NODE_FOREIGN, /* outside its region: what is there depends on the process */
    NODE_MISSING, /* there is no code, or no valid instruction */
};

enum {
    NO_NODE = 0,
    ABSOLUTE_REGION = 0, /* holds nothing and is never shifted, so its nodes are plain addresses */
    NODE_LIMIT = 1 << 24,
    BLOCK_MAX_SIZE = BLOCK_MAX_INSTRUCTIONS * INSTRUCTION_MAX_SIZE,
};

struct node {
    struct block_entry block; /* until it is ready, only `address`, `region` and `isa` */
    uint32_t number;          /* of its step when the branch is not taken; taken is one more */
    uint32_t next[2];         /* likewise; NO_NODE until asked for */
    uint8_t state;            /* enum node_state */
    uint8_t target_isa;
    uint8_t atom; /* enum atom, of the last instruction */
    uint8_t heat; /* how often a path that starts here had to be walked */
};

struct region {
    struct image *image;
    struct address_range range; /* as first placed */
    uint64_t bias, shift;
    uint64_t time; /* pokes up to this time have happened */
    uint32_t view; /* the last view that placed it */
    bool is_poked;
};

/* The bytes that were asked for last, which spares most calls of the symbols layer. */
struct code_window {
    const struct image *image;
    uint64_t offset;
    const uint8_t *bytes;
    size_t size;
};

struct blocks {
    struct shared *shared;
    struct recording *recording;
    uint32_t dictionary;
    uint32_t numbers; /* how many the dictionary has */
    VEC(struct node) nodes;
    VEC(struct region) regions;
    struct table by_address;
    struct interner region_keys;
    VEC(uint32_t) entries; /* of a REC_PATHS to come */
    uint32_t first_entry;
    struct bytes definitions; /* records that the stream has yet to get */
    struct code_window window;
    struct x86_cache x86;
};

void blocks_init(struct blocks *blocks, struct shared *shared, struct recording *recording,
                 uint32_t dictionary);
void blocks_deinit(struct blocks *blocks);

/*
 * The region for a part of a mapping at `time`. With `unshifted`, one that needs no shift.
 * The stream names its code by `namer`, which may be `mapping` itself. The caller holds the shared lock.
 */
uint32_t blocks_region(struct blocks *blocks, const struct mapping *mapping, const struct mapping *namer,
                       const struct address_range *range, enum cpu_mode mode, uint64_t time, bool unshifted);

/* Where code is poked, regions stay within such windows, so that a poke retires few blocks. */
struct address_range blocks_poke_window(uint64_t address);

uint32_t blocks_node(struct blocks *blocks, uint32_t region, uint64_t address, enum isa isa);
/* Disassembles an unread node. */
void blocks_read(struct blocks *blocks, uint32_t index);
/* The bytes at a node, for a decoder that reads code itself. Returns how many there are. */
size_t blocks_copy_code(struct blocks *blocks, uint32_t node, uint8_t code[static BLOCK_MAX_SIZE]);
/* Says why a node is missing. */
enum gap_reason blocks_explain(struct blocks *blocks, uint32_t node, struct err *err);

uint32_t blocks_link(struct blocks *blocks, uint32_t node, bool taken);

/* The node after a ready one. For `taken`, the branch is direct. */
static inline uint32_t blocks_next(struct blocks *blocks, uint32_t node, bool taken)
{
    uint32_t next = blocks->nodes.at[node].next[taken];
    return LIKELY(next) ? next : blocks_link(blocks, node, taken);
}

/* The number of a block that is no node, such as a part of one. Equal blocks get one number. */
uint32_t blocks_number(struct blocks *blocks, const struct block_entry *block);
uint32_t blocks_define_path(struct blocks *blocks, const uint32_t *steps, uint32_t count);
/* Completes `definitions`. */
void blocks_flush(struct blocks *blocks);
