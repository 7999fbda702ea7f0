/*
 * Leaves functions in every way but a plain return; the argument names the way. Wherever `probe` is called,
 * the source shows what the stack is. Build it with -O2, which makes the tail calls.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#if __has_attribute(noipa)
#define KEPT __attribute__((noipa))
#else
#define KEPT __attribute__((noinline))
#endif
/* The store keeps it from being a tail call. */
#define CALL(call) ((call), sink++)

enum {
    ROUNDS = 20
};

static volatile uint64_t sink;
static sigjmp_buf landing;
static ucontext_t main_context, contexts[2];

KEPT static void probe(void)
{
    sink++;
}

KEPT static void tail_last(void)
{
    CALL(probe());
}

KEPT static void tail_first(void)
{
    sink++;
    tail_last();
}

KEPT static void odd(uint32_t left);

KEPT static void even(uint32_t left)
{
    if (left)
        odd(left - 1);
    else
        CALL(probe());
}

KEPT static void odd(uint32_t left)
{
    sink++;
    even(left - 1);
}

KEPT static void tail(void)
{
    CALL(tail_first());
    CALL(even(1000));
}

KEPT static void dive(uint32_t depth)
{
    if (depth)
        CALL(dive(depth - 1));
    else if (sink)
        siglongjmp(landing, 1);
}

KEPT static void jump(void)
{
    sink++;
    if (!sigsetjmp(landing, 0))
        CALL(dive(5));
    CALL(probe());
}

KEPT static void handler(int number)
{
    CALL(probe());
    if (number == SIGUSR2)
        siglongjmp(landing, 1);
}

KEPT static void signals(void)
{
    signal(SIGUSR1, handler);
    signal(SIGUSR2, handler);
    kill(getpid(), SIGUSR1);
    CALL(probe());
    if (!sigsetjmp(landing, 1))
        kill(getpid(), SIGUSR2);
    CALL(probe());
}

KEPT static void yield(ucontext_t *from, const ucontext_t *to)
{
    CALL(swapcontext(from, to));
}

KEPT static void ping(void)
{
    for (uint32_t i = 0; i < 3; i++) {
        CALL(yield(&contexts[0], &contexts[1]));
        CALL(probe());
    }
}

KEPT static void pong(void)
{
    while (sink) {
        CALL(probe());
        CALL(yield(&contexts[1], &contexts[0]));
    }
}

KEPT static void coroutines(void)
{
    static char stacks[2][65536];
    for (uint32_t i = 0; i < 2; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        contexts[i].uc_link = &main_context;
        makecontext(&contexts[i], i ? pong : ping, 0);
    }
    sink++;
    CALL(yield(&main_context, &contexts[0]));
    CALL(probe());
}

static void (*volatile pointer)(void) = tail_last;

KEPT static void indirect(void)
{
    CALL(pointer());
}

KEPT __attribute__((cold)) static void rarely(void)
{
    CALL(probe());
}

KEPT static void split(void)
{
    if (sink % 2)
        CALL(rarely());
    if (sink % 2 == 0)
        CALL(rarely());
    CALL(probe());
}

KEPT static void forks(void)
{
    if (!fork()) {
        CALL(tail_last());
        _exit(0);
    }
    wait(NULL);
    CALL(probe());
}

KEPT static void descend(uint32_t depth)
{
    if (depth)
        CALL(descend(depth - 1));
    else
        CALL(probe());
}

KEPT static void deep(void)
{
    CALL(descend(10000));
}

KEPT static void renames(void)
{
    CALL(prctl(PR_SET_NAME, "renamed"));
    CALL(probe());
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"tail", tail},         {"jump", jump},   {"signals", signals}, {"coroutines", coroutines},
                {"indirect", indirect}, {"split", split}, {"forks", forks},     {"deep", deep},
                {"renames", renames}};
    if (argc > 2 && strcmp(argv[1], "exec") == 0)
        execl(argv[0], argv[0], argv[2], NULL);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        for (uint32_t round = 0; round < ROUNDS && argc > 1 && strcmp(argv[1], ways[i].name) == 0; round++)
            ways[i].run();
    CALL(probe());
    return 0;
}
