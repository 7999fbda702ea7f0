#include "emulate_shared.h"

#include "base/parse.h"

#include <elf.h>
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void shared_lock_init(pthread_mutex_t *lock)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

static bool is_taken(pthread_mutex_t *lock, int result)
{
    return result == EOWNERDEAD ? !pthread_mutex_consistent(lock) : !result;
}

bool shared_lock(pthread_mutex_t *lock, uint64_t nanoseconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    nanoseconds += (uint64_t)deadline.tv_nsec;
    deadline.tv_sec += (time_t)(nanoseconds / NS_PER_SECOND);
    deadline.tv_nsec = (long)(nanoseconds % NS_PER_SECOND);
    return is_taken(lock, pthread_mutex_clocklock(lock, CLOCK_MONOTONIC, &deadline));
}

bool shared_has_died(pthread_mutex_t *life)
{
    return is_taken(life, pthread_mutex_trylock(life)) && !pthread_mutex_unlock(life);
}

void shared_wait(_Atomic uint32_t *word, uint32_t seen, uint64_t nanoseconds)
{
    syscall(SYS_futex, word, FUTEX_WAIT, seen, &(struct timespec){.tv_nsec = (long)nanoseconds});
}

void shared_signal(_Atomic uint32_t *word)
{
    atomic_fetch_add(word, 1);
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

uint64_t shared_raise_clock(struct shared *shared, uint64_t time)
{
    uint64_t clock = atomic_load(&shared->clock);
    while (clock < time && !atomic_compare_exchange_weak(&shared->clock, &clock, time))
        continue;
    return MAX(clock, time);
}

void shared_log_write(struct shared *shared, uint64_t position, const void *data, size_t size)
{
    size_t start = position % LOG_SIZE, first = MIN(size, LOG_SIZE - start);
    if (!size)
        return;
    memcpy(shared->log + start, data, first);
    memcpy(shared->log, (const uint8_t *)data + first, size - first);
}

void shared_log_read(const struct shared *shared, uint64_t position, void *data, size_t size)
{
    size_t start = position % LOG_SIZE, first = MIN(size, LOG_SIZE - start);
    memcpy(data, shared->log + start, first);
    memcpy((uint8_t *)data + first, shared->log, size - first);
}

const struct protocol *shared_protocol(const struct shared *shared)
{
    return shared->emulator.machine == EM_X86_64 ? &intel_protocol : &etm_protocol;
}
