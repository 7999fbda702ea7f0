#include "unit.h"

/* How far a thread that makes no system calls may trail the others. Ordering the stream holds that much. */
#define LAG_LIMIT (UINT64_C(1) << 26)

static struct slot *claim_slot(void)
{
    struct shared *shared = process.shared;
    for (uint32_t index = 0; index < SLOT_LIMIT; index++) {
        struct slot *slot = &shared->slots[index];
        uint32_t state = SLOT_FREE, count = shared->slot_count;
        if (slot->state != SLOT_FREE || !atomic_compare_exchange_strong(&slot->state, &state, SLOT_CLAIMED))
            continue;
        while (count <= index && !atomic_compare_exchange_weak(&shared->slot_count, &count, index + 1))
            continue;
        return slot;
    }
    return NULL;
}

void unit_open(struct thread *thread)
{
    struct slot *slot = claim_slot();
    if (!slot && process_await_round())
        slot = claim_slot();
    thread->has_shared_slot = slot != NULL;
    if (slot) {
        shared_lock_init(&slot->life);
        pthread_mutex_lock(&slot->life);
    } else {
        process_post(&(struct message){.kind = MESSAGE_NO_SLOT, .pid = process.pid, .tid = thread->tid}, NULL,
                     0);
        if (!(slot = aligned_alloc(CACHE_LINE, sizeof *slot)))
            abort();
    }
    memset(&slot->encoder, 0, offsetof(struct encoder, returns));
    slot->encoder.branches = NO_BRANCHES;
    slot->encoder.muted = true;
    slot->read_chunk = 0;
    slot->ending = ENDING_SIGNAL;
    slot->pid = process.pid;
    slot->tid = thread->tid;
    thread->slot = slot;
    thread->phase = PHASE_BEFORE_START;
}

void unit_close(struct thread *thread)
{
    if (!thread->has_shared_slot)
        free(thread->slot);
    thread->slot = NULL;
}

void unit_interrupt(struct thread *thread, uint64_t address)
{
    struct encoder *encoder = &thread->slot->encoder;
    if (encoder->enabled)
        encoder_commit(encoder, process.protocol->interrupt(encoder, encoder_at(encoder), address));
}

/* A muted encoder writes over a chunk that has not been published. */
static void next_chunk(struct thread *thread)
{
    struct encoder *encoder = &thread->slot->encoder;
    if (!encoder->muted)
        encoder->sizes[encoder->chunk++ % CHUNK_COUNT] = encoder->used;
    encoder->used = 0;
    if (encoder->muted)
        return;
    if (encoder->chunk - thread->slot->read_chunk == CHUNK_COUNT / 2)
        shared_signal(&process.shared->bell);
    while (encoder->chunk - thread->slot->read_chunk >= CHUNK_COUNT && process_await_round())
        continue;
}

void unit_settle(struct thread *thread, uint64_t address, uint64_t born, bool after_branch)
{
    const struct protocol *protocol = process.protocol;
    struct encoder *encoder = &thread->slot->encoder;
    enum phase phase = process.shared->phase;
    bool ends_chunk = phase != thread->phase || encoder->used >= CHUNK_FULL;

    /* Code changes behind a sync point, so that no decoder can apply the new time to the old code. */
    if (ends_chunk || (encoder->enabled && born > encoder->stamped)) {
        if (phase != thread->phase || !(after_branch || protocol->syncs_within_block))
            unit_interrupt(thread, address);
        if (encoder->enabled)
            encoder_commit(encoder, protocol->flush(encoder, encoder_at(encoder)));
        uint64_t time = MAX(encoder_time(encoder), born);
        if (ends_chunk) {
            next_chunk(thread);
            uint64_t clock = shared_raise_clock(process.shared, time);
            time = clock - time > LAG_LIMIT || phase != thread->phase ? clock : time;
        }
        thread->phase = phase;
        encoder->muted = phase != PHASE_TRACING || !thread->has_shared_slot;
        encoder_set_time(encoder, time);
        encoder_commit(encoder, protocol->sync(encoder, encoder_at(encoder), address));
    }
    if (!encoder->enabled) {
        encoder_set_time(encoder, MAX(encoder_time(encoder), born));
        encoder_commit(encoder, protocol->begin(encoder, encoder_at(encoder), address));
    }
}
