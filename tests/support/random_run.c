#include "random_run.h"

#include "check.h"

#define KERNEL_BASE UINT64_C(0xffffffff00000000)
enum {
    BLOCK_SIZE = 8, /* two instructions of four bytes */
    FIRST_KERNEL_FUNCTION = 50,
    FUNCTIONS = 12,
    HANDLER = 40,
    TRAMPOLINE = 41,
    DEEPEST = 24,
    LANDING_OFFSET = 0x800,
};

static uint32_t pick(struct random_run *machine, uint64_t limit)
{
    return random_below(&machine->seed, limit);
}

static bool in_kernel(const struct random_run *machine)
{
    return machine->address >= KERNEL_BASE;
}

static uint64_t start_of(uint32_t function)
{
    return (function >= FIRST_KERNEL_FUNCTION && function != COLD_FUNCTION ? KERNEL_BASE : 0) +
           (uint64_t)function * FUNCTION_SIZE;
}

static uint32_t pick_function(struct random_run *machine, bool kernel)
{
    return (kernel ? FIRST_KERNEL_FUNCTION : 1) + pick(machine, FUNCTIONS);
}

/* Runs a block. `to` is where its branch goes, or 0 if it is not taken. */
static void block(struct random_run *machine, enum block_kind kind, uint8_t flags, uint64_t to,
                  uint32_t branch_flags)
{
    uint64_t next = machine->address + BLOCK_SIZE, hash = 0;
    struct block_entry entry = {
        machine->address,   0x44,        flags & BLOCK_INDIRECT || !to ? 0 : (int32_t)(to - next),
        in_kernel(machine), 2,           BLOCK_SIZE,
        (uint8_t)kind,      flags & 15U, ISA_X86_64};
    uint32_t index = intern(&machine->blocks, &entry, sizeof entry);
    if (index == machine->dictionary.blocks.count)
        VEC_PUSH(machine->dictionary.blocks, entry);
    VEC_EACH (function, machine->stack)
        hash = stack_hash(hash, *function);
    bool is_taken = to || branch_flags;
    VEC_PUSH(machine->run, (struct happening){.step = index * 2 + is_taken, .stack = hash});
    if (is_taken)
        VEC_PUSH(machine->branches, (struct branch){next - BLOCK_SIZE / 2, to, .flags = branch_flags});
    machine->address = to ? to : next;
}

static void mark(struct random_run *machine, enum mark_kind kind, uint64_t a, uint64_t b)
{
    VEC_PUSH(machine->run, (struct happening){.mark = {kind, a, b}});
}

static void begin(struct random_run *machine, uint64_t address)
{
    mark(machine, MARK_BEGIN, address, 0);
    VEC_PUSH(machine->branches, (struct branch){0, address, .flags = BRANCH_TRACE_BEGIN});
    machine->address = address;
}

static void interrupt(struct random_run *machine, uint64_t to)
{
    mark(machine, MARK_ASYNC, machine->address, to);
    VEC_PUSH(machine->branches, (struct branch){machine->address, to,
                                                .flags = BRANCH_ASYNC | (to ? BRANCH_CALL | BRANCH_INTERRUPT
                                                                            : BRANCH_TRACE_END)});
}

static void untraced_syscall(struct random_run *machine)
{
    block(machine, BLOCK_SYSCALL, 0, 0, BRANCH_CALL | BRANCH_SYSCALL | BRANCH_TRACE_END);
    mark(machine, MARK_END, 0, 0);
}

static void body(struct random_run *machine);

/* Runs a function from its start up to its last block. False if a longjmp left it. */
static bool run_function(struct random_run *machine, uint32_t function)
{
    machine->address = start_of(function);
    VEC_PUSH(machine->stack, function);
    body(machine);
    return !machine->landing;
}

static void leave(struct random_run *machine, enum block_kind kind, uint64_t to, uint32_t flags)
{
    block(machine, kind, BLOCK_INDIRECT, to, BRANCH_RETURN | flags);
    machine->stack.count--;
}

static void call(struct random_run *machine)
{
    uint32_t function = pick_function(machine, in_kernel(machine));
    uint64_t back = machine->address + BLOCK_SIZE;
    block(machine, BLOCK_CALL, pick(machine, 2) ? BLOCK_INDIRECT : 0, start_of(function), BRANCH_CALL);
    if (run_function(machine, function))
        leave(machine, BLOCK_RETURN, back, 0);
}

static void tail_call(struct random_run *machine, bool by_retpoline)
{
    uint32_t function = pick_function(machine, in_kernel(machine));
    if (by_retpoline) {
        block(machine, BLOCK_CALL, 0, machine->address + 2 * BLOCK_SIZE, BRANCH_CALL);
        block(machine, BLOCK_RETURN, BLOCK_INDIRECT, start_of(function), BRANCH_RETURN);
    } else {
        block(machine, BLOCK_JUMP, pick(machine, 2) ? BLOCK_INDIRECT : 0, start_of(function), 0);
    }
    VEC_LAST(machine->stack) = function;
}

static void cold_part(struct random_run *machine)
{
    uint64_t back = machine->address + BLOCK_SIZE;
    block(machine, BLOCK_JUMP, BLOCK_CONDITIONAL, start_of(COLD_FUNCTION), BRANCH_CONDITIONAL);
    VEC_PUSH(machine->stack, COLD_FUNCTION);
    call(machine);
    if (!machine->landing) {
        block(machine, BLOCK_JUMP, 0, back, 0);
        machine->stack.count--;
    }
}

/* Only to the innermost call of a function: flow cannot tell the calls of a recursion apart. */
static void long_jump(struct random_run *machine)
{
    size_t index = pick(machine, machine->stack.count);
    uint32_t function = machine->stack.at[index];
    for (size_t i = index + 1; i < machine->stack.count; i++)
        if (machine->stack.at[i] == function)
            return;
    if (index + 1 == machine->stack.count || function == COLD_FUNCTION)
        return;
    block(machine, BLOCK_JUMP, BLOCK_INDIRECT, start_of(function) + LANDING_OFFSET, 0);
    machine->stack.count = machine->landing = index + 1;
}

static void enter_kernel(struct random_run *machine, bool by_syscall)
{
    uint32_t function = pick_function(machine, true);
    uint64_t back = machine->address + (by_syscall ? BLOCK_SIZE : 0);
    if (by_syscall)
        block(machine, BLOCK_SYSCALL, BLOCK_INDIRECT, start_of(function), BRANCH_CALL | BRANCH_SYSCALL);
    else
        interrupt(machine, start_of(function));
    run_function(machine, function);
    leave(machine, by_syscall ? BLOCK_SYSRET : BLOCK_IRET, back,
          by_syscall ? BRANCH_SYSCALL : BRANCH_INTERRUPT);
}

static void leave_trace(struct random_run *machine, bool by_syscall, bool has_signal)
{
    if (by_syscall)
        untraced_syscall(machine);
    else
        interrupt(machine, 0);
    uint64_t back = machine->address;
    if (has_signal) {
        begin(machine, start_of(HANDLER));
        if (!run_function(machine, HANDLER))
            return;
        leave(machine, BLOCK_RETURN, start_of(TRAMPOLINE), 0);
        VEC_PUSH(machine->stack, TRAMPOLINE);
        untraced_syscall(machine);
        machine->stack.count--;
    }
    begin(machine, back);
}

static void act(struct random_run *machine)
{
    uint32_t choice = pick(machine, 24);
    bool may_nest = machine->stack.count < DEEPEST, is_user = !in_kernel(machine);
    if (choice < 4 && may_nest)
        call(machine);
    else if (choice == 4 || choice == 5)
        tail_call(machine, choice == 5);
    else if (choice == 6 && may_nest && is_user)
        cold_part(machine);
    else if (choice == 7 && is_user)
        long_jump(machine);
    else if (choice == 8 && may_nest)
        enter_kernel(machine, is_user && pick(machine, 2));
    else if (choice == 9 && is_user)
        leave_trace(machine, pick(machine, 2),
                    may_nest && pick(machine, 2) && function_at(machine->address) != HANDLER);
    else if (choice == 10)
        block(machine, BLOCK_CALL, 0, machine->address + BLOCK_SIZE, BRANCH_CALL);
    else if (choice < 15)
        block(machine, BLOCK_JUMP, BLOCK_CONDITIONAL, start_of(function_at(machine->address)) + BLOCK_SIZE,
              BRANCH_CONDITIONAL);
    else if (choice < 18)
        mark(machine, MARK_TIME, 1 + pick(machine, 100), 0);
    else
        block(machine, BLOCK_JUMP, BLOCK_CONDITIONAL, 0, 0);
}

static void body(struct random_run *machine)
{
    size_t depth = machine->stack.count;
    for (uint32_t left = pick(machine, 8); left; left--) {
        act(machine);
        if (machine->landing && machine->landing < depth)
            return;
        machine->landing = 0;
    }
}

void random_run_init(struct random_run *machine, uint64_t seed, size_t length)
{
    *machine = (struct random_run){.seed = seed};
    VEC_PUSH(machine->dictionary.regions, (struct flow_region){.mode = MODE_USER});
    VEC_PUSH(machine->dictionary.regions, (struct flow_region){.mode = MODE_KERNEL});
    VEC_PUSH(machine->stack, 1);
    begin(machine, start_of(1) + BLOCK_SIZE);
    while (machine->run.count < length) {
        body(machine);
        /* The trace began deep in a stack. */
        uint32_t caller = pick_function(machine, false);
        if (!pick(machine, 8)) {
            leave(machine, BLOCK_RETURN, start_of(caller) + BLOCK_SIZE, 0);
            VEC_PUSH(machine->stack, caller);
        }
    }
    untraced_syscall(machine);
}

void random_run_deinit(struct random_run *machine)
{
    VEC_FREE(machine->stack);
    VEC_FREE(machine->run);
    VEC_FREE(machine->branches);
    VEC_FREE(machine->dictionary.regions);
    VEC_FREE(machine->dictionary.blocks);
    VEC_FREE(machine->dictionary.paths);
    VEC_FREE(machine->dictionary.steps);
    interner_deinit(&machine->blocks);
}

static void put_mark(struct bytes *items, struct mark mark)
{
    uint32_t head = mark.kind == MARK_TIME ? FLOW_TICK | (uint32_t)mark.a : FLOW_MARK | mark.kind << 8 | 4;
    bytes_append(items, &head, sizeof head);
    if (mark.kind != MARK_TIME)
        bytes_append(items, (uint64_t[]){mark.a, mark.b}, 2 * sizeof(uint64_t));
}

void random_run_encode(struct random_run *machine, size_t *next, struct bytes *items)
{
    struct dictionary *dictionary = &machine->dictionary;
    const struct happening *at = machine->run.at + *next, *end = machine->run.at + machine->run.count;
    items->count = 0;
    for (uint32_t left = 1 + pick(machine, 40); at < end && (left || at->mark.kind); left -= left > 0) {
        if (at->mark.kind) {
            put_mark(items, at++->mark);
            continue;
        }
        struct flow_path path = {.first = (uint32_t)dictionary->steps.count};
        for (uint32_t steps = 1 + pick(machine, 12); steps && at < end && !at->mark.kind;
             steps--, path.count++)
            VEC_PUSH(dictionary->steps, at++->step);
        path.instructions = (uint16_t)(2 * path.count);
        bytes_append(items, &(uint32_t){(uint32_t)dictionary->paths.count}, sizeof(uint32_t));
        VEC_PUSH(dictionary->paths, path);
    }
    if (at < end)
        put_mark(items, (struct mark){MARK_NEXT, dictionary->blocks.at[STEP_BLOCK(at->step)].address, 0});
    *next = (size_t)(at - machine->run.at);
}
