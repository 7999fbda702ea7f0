/*
 * A JIT for x86-64 that does what its arguments say, in order. Code lives in numbered slots.
 *
 *   dump | map      describe code in ./jit-PID.dump, or in /tmp/perf-PID.map; both are buffered until exit
 *   swapped | tsc | realtime | biased | unwinding      before `dump`: how to write it
 *   memfd           first: run the code from a second mapping of a memfd
 *   load SLOT NAME  its loop is line 20 of NAME.toy
 *   move FROM TO | many COUNT | remap
 *   run SLOT MS     for so much CPU time
 *   count SLOT N    for N turns of the loop: 3 + N * (2 + strlen(NAME)) instructions
 *   flush | pid     write out the buffers; print the pid
 *   await FILE      until it exists
 *   fork ... exit   a child does what is between, while the parent waits
 */
#include <byteswap.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    SLOT_SIZE = 64,
    SLOTS = 1024,
    AREA_SIZE = SLOT_SIZE * SLOTS,
    BUFFER_SIZE = 1 << 20,
    LOOP_START = 4,
};

struct jit {
    FILE *dump, *map;
    bool swapped, tsc, realtime, biased, unwinding;
    uint8_t *writable, *executable;
    uint32_t sizes[SLOTS];
    uint64_t indexes[SLOTS], next_index;
};

static uint64_t now(clockid_t clock)
{
    struct timespec time;
    /* Under a QEMU with a vDSO, that would be more code in no file. */
    syscall(SYS_clock_gettime, clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void put32(struct jit *jit, size_t number)
{
    uint32_t value = jit->swapped ? bswap_32((uint32_t)number) : (uint32_t)number;
    fwrite(&value, sizeof value, 1, jit->dump);
}

static void put64(struct jit *jit, uint64_t value)
{
    value = jit->swapped ? bswap_64(value) : value;
    fwrite(&value, sizeof value, 1, jit->dump);
}

static uint64_t timestamp(const struct jit *jit)
{
#ifdef __x86_64__
    if (jit->tsc)
        return __builtin_ia32_rdtsc();
#endif
    return now(jit->realtime ? CLOCK_REALTIME : CLOCK_MONOTONIC);
}

static void put_head(struct jit *jit, uint32_t id, size_t body_size)
{
    put32(jit, id);
    put32(jit, 16 + body_size);
    put64(jit, timestamp(jit));
}

static FILE *create(const char *format, char buffer[static BUFFER_SIZE])
{
    char path[64];
    snprintf(path, sizeof path, format, getpid());
    FILE *file = fopen(path, "w+");
    if (!file)
        exit(1);
    setvbuf(file, buffer, _IOFBF, BUFFER_SIZE);
    return file;
}

static void open_dump(struct jit *jit)
{
    static char buffer[BUFFER_SIZE];
    jit->dump = create("jit-%d.dump", buffer);
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(jit->dump), 0) == MAP_FAILED)
        exit(1);
    const size_t words[] = {0x4a695444, 1, 40, 62, 0, (size_t)getpid()};
    for (size_t i = 0; i < 6; i++)
        put32(jit, words[i]);
    put64(jit, now(CLOCK_REALTIME) / 1000); /* as Node.js does */
    put64(jit, jit->tsc);
}

static uint64_t address_of(const struct jit *jit, uint32_t slot)
{
    return (uintptr_t)jit->executable + (uint64_t)slot * SLOT_SIZE;
}

static void put_lines(struct jit *jit, uint32_t slot, const char *name)
{
    const uint32_t offsets[] = {0, LOOP_START, jit->sizes[slot] - 5};
    put_head(jit, 2, 16 + 3 * (16 + strlen(name) + sizeof ".toy"));
    put64(jit, address_of(jit, slot));
    put64(jit, 3);
    for (size_t i = 0; i < 3; i++) {
        put64(jit, address_of(jit, slot) + offsets[i] + (jit->biased ? 0x40 : 0));
        put32(jit, 10 * (i + 1));
        put32(jit, 0);
        fprintf(jit->dump, "%s.toy%c", name, 0);
    }
}

/* The code keeps no frame pointer, so only these tables lead to its caller. */
static void put_unwinding(struct jit *jit, uint32_t size)
{
    /* clang-format off */
    const uint8_t tables[] = {
        20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0,
        20, 0, 0, 0, 28, 0, 0, 0, (uint8_t)-(((size + 7) & ~7U) + 32), 0xff, 0xff, 0xff, (uint8_t)size, 0, 0, 0,
        0, 0x40 | LOOP_START, 0x0e, 16, (uint8_t)(0x40 | (size - 1 - LOOP_START)), 0x0e, 8, 0,
        0, 0, 0, 0,
        1, 0xff, 0xff, 0xff};
    /* clang-format on */
    put_head(jit, 4, 24 + sizeof tables);
    put64(jit, sizeof tables);
    put64(jit, 4);
    put64(jit, sizeof tables);
    fwrite(tables, sizeof tables, 1, jit->dump);
}

static void put_writer(struct jit *jit, uint32_t slot)
{
    put32(jit, (size_t)getpid());
    put32(jit, (size_t)getpid());
    put64(jit, address_of(jit, slot));
}

/* sub $8, %rsp; 1: a nop for each letter of the name; dec %rdi; jnz 1b; add $8, %rsp; ret */
static void load(struct jit *jit, uint32_t slot, const char *name)
{
    uint8_t *code = jit->writable + (size_t)slot * SLOT_SIZE, nops = (uint8_t)strnlen(name, 40);
    const uint8_t start[] = {0x48, 0x83, 0xec, 8};
    const uint8_t end[] = {0x48, 0xff, 0xcf, 0x75, (uint8_t)(-5 - nops), 0x48, 0x83, 0xc4, 8, 0xc3};
    memcpy(code, start, sizeof start);
    memset(code + LOOP_START, 0x90, nops);
    memcpy(code + LOOP_START + nops, end, sizeof end);
    uint32_t size = jit->sizes[slot] = (uint32_t)(LOOP_START + nops + sizeof end);
    if (jit->map)
        fprintf(jit->map, "%llx %x %s\n", (unsigned long long)address_of(jit, slot), size, name);
    if (!jit->dump)
        return;
    put_lines(jit, slot, name);
    if (jit->unwinding)
        put_unwinding(jit, size);
    put_head(jit, 0, 40 + strlen(name) + 1 + size);
    put_writer(jit, slot);
    put64(jit, address_of(jit, slot));
    put64(jit, size);
    put64(jit, jit->indexes[slot] = jit->next_index++);
    fwrite(name, strlen(name) + 1, 1, jit->dump);
    fwrite(code, size, 1, jit->dump);
}

static void move(struct jit *jit, uint32_t from, uint32_t to)
{
    memcpy(jit->writable + (size_t)to * SLOT_SIZE, jit->writable + (size_t)from * SLOT_SIZE, SLOT_SIZE);
    put_head(jit, 1, 48);
    put_writer(jit, to);
    put64(jit, address_of(jit, from));
    put64(jit, address_of(jit, to));
    put64(jit, jit->sizes[to] = jit->sizes[from]);
    put64(jit, jit->indexes[to] = jit->indexes[from]);
}

static __attribute__((noinline)) void run_code(const struct jit *jit, uint32_t slot, uint64_t turns,
                                               uint64_t milliseconds)
{
    uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000;
    do
        ((void (*)(uint64_t))address_of(jit, slot))(turns);
    while (now(CLOCK_THREAD_CPUTIME_ID) < end);
}

static void make_area(struct jit *jit, bool is_memfd)
{
    int fd = is_memfd ? memfd_create("toyjit", 0) : -1;
    if (is_memfd && ftruncate(fd, AREA_SIZE) < 0)
        exit(1);
    jit->executable = mmap(NULL, AREA_SIZE, PROT_READ | PROT_EXEC | (is_memfd ? 0 : PROT_WRITE),
                           is_memfd ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
    jit->writable = is_memfd ? mmap(NULL, AREA_SIZE, PROT_WRITE, MAP_SHARED, fd, 0) : jit->executable;
}

static bool take(char ***words, const char *word)
{
    bool is_next = **words && strcmp(**words, word) == 0;
    *words += is_next;
    return is_next;
}

static uint32_t number(char ***words)
{
    return (uint32_t)strtoul(*(*words)++, NULL, 10);
}

static void do_code(struct jit *jit, char ***words)
{
    const char *verb = *(*words)++;
    uint32_t first = number(words);
    if (!strcmp(verb, "load")) {
        load(jit, first, *(*words)++);
    } else if (!strcmp(verb, "move") && jit->dump) {
        move(jit, first, number(words));
    } else if (!strcmp(verb, "run")) {
        run_code(jit, first, 200000, number(words));
    } else if (!strcmp(verb, "count")) {
        run_code(jit, first, number(words), 0);
    } else if (!strcmp(verb, "many")) {
        for (uint32_t i = 0; i < first; i++) {
            char name[16];
            snprintf(name, sizeof name, "f%u", i);
            load(jit, i % SLOTS, name);
            ((void (*)(uint64_t))address_of(jit, i % SLOTS))(1000);
        }
    } else {
        exit(2);
    }
}

int main(int argc, char **argv)
{
    static struct jit jit;
    char **words = argv + (argc > 0);
    make_area(&jit, take(&words, "memfd"));
    while (*words && !take(&words, "exit")) {
        jit.swapped |= take(&words, "swapped");
        jit.tsc |= take(&words, "tsc");
        jit.realtime |= take(&words, "realtime");
        jit.biased |= take(&words, "biased");
        jit.unwinding |= take(&words, "unwinding");
        if (take(&words, "dump")) {
            open_dump(&jit);
        } else if (take(&words, "map")) {
            static char buffer[BUFFER_SIZE];
            jit.map = create("/tmp/perf-%d.map", buffer);
        } else if (take(&words, "flush")) {
            fflush(NULL);
        } else if (take(&words, "pid")) {
            dprintf(STDOUT_FILENO, "%d\n", getpid());
        } else if (take(&words, "await")) {
            for (const char *path = *words++; access(path, F_OK) != 0;)
                usleep(10000);
        } else if (take(&words, "remap")) {
            mprotect(jit.executable, AREA_SIZE, PROT_READ);
            mprotect(jit.executable, AREA_SIZE,
                     PROT_READ | PROT_EXEC | (jit.writable == jit.executable ? PROT_WRITE : 0));
        } else if (take(&words, "fork")) {
            fflush(NULL);
            if (fork() == 0)
                continue;
            wait(NULL);
            while (!take(&words, "exit"))
                words++;
        } else if (*words) {
            do_code(&jit, &words);
        }
    }
    if (jit.dump)
        put_head(&jit, 3, 0);
    return 0;
}
