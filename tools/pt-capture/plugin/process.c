#include "process.h"

#include "base/parse.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define PATIENCE (NS_PER_SECOND / 10) /* between checks that pt-capture is still there */
#define STRING_LIMIT (128 * KIB)      /* the kernel's, for an argument */

struct process process = {.lock = PTHREAD_MUTEX_INITIALIZER};

bool process_attach(int32_t segment)
{
    struct shmid_ds status;
    if (shmctl(segment, IPC_STAT, &status) < 0 || status.shm_segsz != sizeof(struct shared))
        return false;
    struct shared *shared = shmat(segment, NULL, 0);
    if ((intptr_t)shared == -1 && errno == ENOMEM)
        fprintf(stderr, "pt-capture: process %d is not traced: its limit on memory is too low\n", getpid());
    if ((intptr_t)shared == -1 || shared->magic != SHARED_MAGIC)
        return false;
    madvise(shared, sizeof *shared, MADV_DONTDUMP);
    process.shared = shared;
    process.protocol = shared_protocol(shared);
    process_identify();
    return shared->phase != PHASE_CLOSED;
}

void process_identify(void)
{
    /* From a namespace below its creator's, the segment has no creator. */
    struct shmid_ds segment;
    struct stat namespace;
    bool is_nested = shmctl(process.shared->emulator.segment, IPC_STAT, &segment) < 0 || !segment.shm_cpid;
    if (is_nested && stat("/proc/self/ns/pid", &namespace) == 0)
        process.namespace_inode = namespace.st_ino;
    process.pid = process_real_id(getpid(), getpid());
}

int32_t process_real_id(int32_t id, int32_t absent)
{
    struct shared *shared = process.shared;
    if (!process.namespace_inode)
        return id;
    while (!shared_lock(&shared->who_lock, PATIENCE))
        if (shared->phase == PHASE_CLOSED)
            return absent;
    struct message message = {.kind = MESSAGE_WHO, .tid = id, .namespace_inode = process.namespace_inode};
    int32_t real = process_await_log(process_post(&message, NULL, 0)) ? shared->real_id : -1;
    pthread_mutex_unlock(&shared->who_lock);
    return real < 0 ? absent : real;
}

static bool is_connected(void)
{
    struct shared *shared = process.shared;
    if (shared->phase != PHASE_CLOSED && shared_has_died(&shared->life))
        shared->phase = PHASE_CLOSED;
    return shared->phase != PHASE_CLOSED;
}

bool process_await_round(void)
{
    uint32_t rounds = process.shared->rounds;
    if (!is_connected())
        return false;
    shared_signal(&process.shared->bell);
    shared_wait(&process.shared->rounds, rounds, PATIENCE);
    return true;
}

bool process_await_log(uint64_t position)
{
    while (process.shared->log_tail < position)
        if (!process_await_round())
            return false;
    return true;
}

/* Takes the lock once the log has room. */
static bool lock_log(size_t size)
{
    struct shared *shared = process.shared;
    while (shared->phase != PHASE_CLOSED) {
        if (!shared_lock(&shared->log_lock, PATIENCE))
            continue;
        if (shared->log_head + size - shared->log_tail <= LOG_SIZE)
            return true;
        pthread_mutex_unlock(&shared->log_lock);
        process_await_round();
    }
    return false;
}

uint64_t process_post(struct message *message, const void *data, uint64_t after)
{
    struct shared *shared = process.shared;
    size_t size = sizeof *message + message->size;
    if (!lock_log(size))
        return UINT64_MAX;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    message->monotonic = (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
    message->time = shared_raise_clock(shared, MAX(after, shared->clock) + 1);
    shared_log_write(shared, shared->log_head, message, sizeof *message);
    shared_log_write(shared, shared->log_head + sizeof *message, data, message->size);
    /* A writer that is killed before this leaves nothing. */
    atomic_signal_fence(memory_order_release);
    uint64_t position = shared->log_head += size;
    pthread_mutex_unlock(&shared->log_lock);
    return position;
}

void process_post_name(enum message_kind kind, int32_t tid, const char *name, uint64_t after)
{
    struct message message = {.kind = kind, .size = (uint32_t)strlen(name), .pid = process.pid, .tid = tid};
    process_post(&message, name, after);
}

/* The next slot of this process after `slot`, or the first after NULL. */
static struct slot *next_slot(struct slot *slot)
{
    struct slot *slots = process.shared->slots, *end = slots + process.shared->slot_count;
    for (slot = slot ? slot + 1 : slots; slot < end; slot++)
        if (slot->state >= SLOT_RUNNING && slot->pid == process.pid)
            return slot;
    return NULL;
}

uint64_t process_latest_time(void)
{
    uint64_t latest = 0;
    for (struct slot *slot = NULL; (slot = next_slot(slot));) {
        uint64_t time = encoder_time(&slot->encoder);
        latest = MAX(latest, time);
    }
    return latest;
}

void process_set_ending(enum ending ending)
{
    /* The slot of a thread from before an exec may not have been freed yet. */
    for (struct slot *slot = NULL; (slot = next_slot(slot));)
        if (slot->ending != ENDING_EXEC)
            slot->ending = ending;
}

bool guest_read(uint64_t address, void *data, size_t size)
{
    struct iovec to = {data, size}, from = {(void *)(address + process.guest_base), size};
    return process_vm_readv(gettid(), &to, 1, &from, 1, 0) == (ssize_t)size;
}

char *guest_string(uint64_t address)
{
    struct bytes text = {0};
    while (text.count < STRING_LIMIT) {
        size_t size = GUEST_PAGE_SIZE - address % GUEST_PAGE_SIZE;
        uint8_t *part = bytes_add(&text, size);
        if (!guest_read(address, part, size))
            break;
        if (memchr(part, 0, size))
            return (char *)text.at;
        address += size;
    }
    VEC_FREE(text);
    return NULL;
}
