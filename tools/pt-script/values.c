#include "listing.h"

#include <elf.h>
#include <inttypes.h>

/* The bit fields of the kernel's struct perf_branch_entry. */
enum {
    ENTRY_MISPREDICTED = 1 << 0,
    ENTRY_PREDICTED = 1 << 1,
    ENTRY_IN_TRANSACTION = 1 << 2,
    ENTRY_ABORT = 1 << 3,
    ENTRY_CYCLES_SHIFT = 4,
    ENTRY_TYPE_SHIFT = 20,
};

static const char *branch_kind(uint32_t branch)
{
    if (branch & BRANCH_TX_ABORT)
        return "tx abrt";
    if (branch & BRANCH_ASYNC)
        return branch & BRANCH_INTERRUPT ? "hw int" : "async";
    if (branch & BRANCH_CALL)
        return branch & BRANCH_SYSCALL ? "syscall" : branch & BRANCH_INTERRUPT ? "int" : "call";
    if (branch & BRANCH_RETURN)
        return branch & BRANCH_SYSCALL ? "sysret" : branch & BRANCH_INTERRUPT ? "iret" : "return";
    return branch & BRANCH_CONDITIONAL ? "jcc" : "jmp";
}

const char *value_flags(uint32_t branch, char name[static 24])
{
    uint32_t edge = branch & (BRANCH_TRACE_BEGIN | BRANCH_TRACE_END);
    if (!edge)
        return branch_kind(branch);
    if (branch == edge)
        return edge & BRANCH_TRACE_BEGIN ? "tr strt" : "tr end";
    snprintf(name, 24, "%s %s", edge & BRANCH_TRACE_BEGIN ? "tr strt" : "tr end ", branch_kind(branch));
    return name;
}

const char *value_mode(enum cpu_mode mode)
{
    static const char *const letters[] = {
        [MODE_UNKNOWN] = "",     [MODE_KERNEL] = "K",       [MODE_USER] = "U",
        [MODE_HYPERVISOR] = "H", [MODE_GUEST_KERNEL] = "G", [MODE_GUEST_USER] = "g"};
    return (size_t)mode < COUNT_OF(letters) ? letters[mode] : "";
}

bool value_find(const struct rec_sample *sample, enum value_kind kind, uint64_t *value)
{
    for (size_t i = 0; sample && i < REC_COUNT(struct sample_value, sample, values); i++) {
        const struct sample_value *each = &REC_ARRAY(struct sample_value, sample, values)[i];
        if (each->kind == kind) {
            *value = each->value;
            return true;
        }
    }
    return false;
}

const struct tracepoint *value_tracepoint(struct listing *listing, const struct line *line)
{
    return line->sample && line->sample->raw.size
               ? tracepoints_get(&listing->tracepoints, line->recording, line->event)
               : NULL;
}

struct naming {
    struct profile *profile;
    const struct item *item;
};

static const char *name_kernel_code(void *context, uint64_t address, uint64_t *distance)
{
    const struct naming *naming = context;
    const struct place *place = profile_place(naming->profile, naming->item, MODE_KERNEL, address);
    if (!place->symbol)
        return NULL;
    *distance = place->offset - place->symbol->offset;
    return place->symbol->name;
}

static void put_payload(struct listing *listing, const struct line *line, bool by_format, struct out *out)
{
    const struct tracepoint *tracepoint = value_tracepoint(listing, line);
    const struct code_namer namer = {name_kernel_code, &(struct naming){listing->profile, line->item}};
    if (tracepoint)
        (by_format ? tracepoint_print : tracepoint_print_fields)(tracepoint, line->sample, &namer,
                                                                 &out->buffer);
}

struct snippet value_field(struct listing *listing, const struct line *line,
                           const struct tracepoint_field *field)
{
    const struct code_namer namer = {name_kernel_code, &(struct naming){listing->profile, line->item}};
    listing->value.buffer.count = 0;
    tracepoint_print_field(field, line->sample, &namer, &listing->value.buffer);
    return snippet_of(&listing->value);
}

static void put_branch_end(struct listing *listing, const struct line *line, enum column column,
                           uint64_t address, struct out *out)
{
    const struct place *place =
        column == COLUMN_BRSTACK ? NULL : profile_place(listing->profile, line->item, MODE_UNKNOWN, address);
    if (column == COLUMN_BRSTACKSYM) {
        out_text(out, place->symbol ? place->symbol->name : "[unknown]");
        if (!place->symbol)
            return;
        out_char(out, '+');
        address = place->offset - place->symbol->offset;
    } else if (column == COLUMN_BRSTACKOFF) {
        address = place->offset;
    }
    out_text(out, "0x");
    out_hex(out, address, 0, 0);
}

/* FROM/TO/PREDICTION/TRANSACTION/ABORT/CYCLES/TYPE for each branch, newest first. */
static void put_branch_stack(struct listing *listing, const struct line *line, enum column column,
                             struct out *out)
{
    static const char *const types[16] = {"",    "COND",    "UNCOND", "IND",       "CALL",     "IND_CALL",
                                          "RET", "SYSCALL", "SYSRET", "COND_CALL", "COND_RET", "ERET",
                                          "IRQ", "SERROR",  "NO_TX",  ""};
    for (size_t i = 0; i < REC_COUNT(struct branch_entry, line->sample, branches); i++) {
        const struct branch_entry *entry = &REC_ARRAY(struct branch_entry, line->sample, branches)[i];
        out_text(out, i ? " " : "");
        put_branch_end(listing, line, column, entry->from, out);
        out_char(out, '/');
        put_branch_end(listing, line, column, entry->to, out);
        out_text(out, entry->flags & ENTRY_PREDICTED      ? "/P"
                      : entry->flags & ENTRY_MISPREDICTED ? "/M"
                                                          : "/-");
        out_text(out, entry->flags & ENTRY_IN_TRANSACTION ? "/X" : "/-");
        out_text(out, entry->flags & ENTRY_ABORT ? "/A/" : "/-/");
        out_decimal(out, (uint16_t)(entry->flags >> ENTRY_CYCLES_SHIFT), 0, 0);
        out_char(out, '/');
        out_text(out, types[entry->flags >> ENTRY_TYPE_SHIFT & 15]);
    }
}

/* By the numbers of the kernel's asm/perf_regs.h. */
static void put_register_name(uint16_t machine, uint32_t number, struct out *out)
{
    static const char *const x86[] = {"AX", "BX",    "CX", "DX", "SI", "DI", "BP", "SP",
                                      "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS"};
    static const char *const arm64[] = {"lr", "sp", "pc"};
    const uint32_t arm64_numbered = 30, x86_first_numbered = 8;
    bool is_x86 = machine == EM_X86_64 || machine == EM_386;
    if (is_x86 && number < COUNT_OF(x86))
        out_text(out, x86[number]);
    else if (is_x86)
        out_format(out, "R%u", number - (uint32_t)COUNT_OF(x86) + x86_first_numbered);
    else if (machine == EM_AARCH64 && number - arm64_numbered < COUNT_OF(arm64))
        out_text(out, arm64[number - arm64_numbered]);
    else
        out_format(out, "%c%u", machine == EM_AARCH64 ? 'x' : 'r', number);
}

static void put_registers(const struct line *line, struct out *out)
{
    const uint64_t *words = REC_ARRAY(uint64_t, line->sample, regs);
    size_t count = REC_COUNT(uint64_t, line->sample, regs);
    uint64_t mask = count ? words[0] : 0;
    for (size_t i = 1; i < count && mask; i++, mask &= mask - 1) {
        out_text(out, i > 1 ? " " : "");
        put_register_name(line->recording->header.machine, (uint32_t)__builtin_ctzll(mask), out);
        out_text(out, ":0x");
        out_hex(out, words[i], 0, 0);
    }
}

static void put_counters(const struct line *line, struct out *out)
{
    for (size_t i = 0; i < REC_COUNT(struct sample_value, line->sample, values); i++) {
        const struct sample_value *value = &REC_ARRAY(struct sample_value, line->sample, values)[i];
        if (value->kind == VALUE_COUNTER)
            out_format(out, "%s%s=%" PRIu64, out->buffer.count ? " " : "",
                       recording_event(line->recording, (uint16_t)value->event)->name, value->value);
    }
}

struct snippet value_text(struct listing *listing, const struct line *line, enum column column)
{
    struct out *out = &listing->value;
    out->buffer.count = 0;
    if (line->gap && column == COLUMN_TRACE)
        out_text(out, line->gap);
    else if (!line->sample)
        return snippet_of(out);
    else if (column == COLUMN_TRACE || column == COLUMN_FIELDS)
        put_payload(listing, line, column == COLUMN_TRACE, out);
    else if (column == COLUMN_UREGS)
        put_registers(line, out);
    else if (column == COLUMN_COUNTERS)
        put_counters(line, out);
    else
        put_branch_stack(listing, line, column, out);
    return snippet_of(out);
}
