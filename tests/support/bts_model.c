#include "support/bts_model.h"

#include "support/check.h"

struct place {
    uint32_t image, line;
};

void bts_put(struct bytes *trace, uint64_t from, uint64_t to)
{
    bytes_append(trace, (uint64_t[]){from, to, 0}, BTS_RECORD_SIZE);
}

static uint64_t address_at(const struct model_program *program, struct place place)
{
    return program->images[place.image].address + program->lines[place.image].at[place.line].offset;
}

void bts_model_run(const struct model_program *program, enum bts_view view, uint64_t seed, uint32_t count,
                   struct bytes *trace, struct decoded *truth)
{
    struct place place = {USER_64, 0}, back = place;
    bts_put(trace, 0, address_at(program, place));
    for (size_t end = truth->instructions.count + count;;) {
        const struct model_line *line = &program->lines[place.image].at[place.line];
        struct place to = {place.image, random_below(&seed, LINE_COUNT)};
        uint64_t from = address_at(program, place);
        bool is_user = place.image == USER_64;
        /* An interrupt just before a far transfer would look like that transfer. */
        bool is_interrupt = is_user && line->operation < FAR_JMP && !random_below(&seed, 200);
        if (!is_interrupt) {
            VEC_PUSH(truth->instructions, (struct ran){from, 0, TEST_PID});
            place.line++;
        }
        if (is_interrupt || (is_user && line->operation == SYSCALL)) {
            truth->marks[MARK_ASYNC] += is_interrupt;
            back = place;
            if (view == BTS_ENDS)
                bts_put(trace, from, 0);
            if (view != BTS_KERNEL)
                from = view == BTS_ENDS ? 0 : program->images[KERNEL].address;
            to = view == BTS_KERNEL ? (struct place){KERNEL, to.line} : back;
        } else if (line->operation < JCC || (line->operation == JCC && random_below(&seed, 2))) {
            continue;
        } else if (line->operation <= CALL_NEXT) {
            to.line = line->target;
        } else if (!is_user && line->operation == FAR_JMP) {
            to = back;
        }
        truth->branches += !is_interrupt && line->operation < FAR_JMP;
        bts_put(trace, from, address_at(program, to));
        place = to;
        if (truth->instructions.count >= end)
            return;
    }
}
