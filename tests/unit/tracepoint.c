/* Print formats against the C compiler and printf, which is how the kernel itself prints them. */
#include "profile/tracepoint.h"
#include "support/check.h"

struct payload {
    uint64_t common;
    uint64_t site, wide;
    int32_t number;
    uint16_t small;
    int8_t tiny;
    uint8_t byte;
    char name[8];
    uint32_t path, near;
    uint32_t words[2];
    uint8_t address[16];
    char tail[16];
};

#define FIELDS                                                                                               \
    "name: test\nID: 1\nformat:\n"                                                                           \
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"                                             \
    "\tfield:unsigned long site;\toffset:8;\tsize:8;\tsigned:0;\n"                                           \
    "\tfield:u64 wide;\toffset:16;\tsize:8;\tsigned:0;\n"                                                    \
    "\tfield:int number;\toffset:24;\tsize:4;\tsigned:1;\n"                                                  \
    "\tfield:u16 small;\toffset:28;\tsize:2;\tsigned:0;\n"                                                   \
    "\tfield:s8 tiny;\toffset:30;\tsize:1;\tsigned:1;\n"                                                     \
    "\tfield:u8 byte;\toffset:31;\tsize:1;\tsigned:0;\n"                                                     \
    "\tfield:char name[8];\toffset:32;\tsize:8;\tsigned:0;\n"                                                \
    "\tfield:__data_loc char[] path;\toffset:40;\tsize:4;\tsigned:0;\n"                                      \
    "\tfield:__rel_loc char[] near;\toffset:44;\tsize:4;\tsigned:0;\n"                                       \
    "\tfield:u32 words[2];\toffset:48;\tsize:8;\tsigned:0;\n"                                                \
    "\tfield:u8 address[16];\toffset:56;\tsize:16;\tsigned:0;\n\nprint fmt: "

static const char *name_code(void *context, uint64_t address, uint64_t *distance)
{
    (void)context;
    *distance = address - 0x1000;
    return *distance < 0x100 ? "function" : NULL;
}

/* `size` bytes of the payload, in a record of exactly that size. With `expected` NULL, any text will do. */
static void expect(const char *format, const struct payload *payload, size_t size, uint8_t word_size,
                   const char *expected)
{
    struct bytes records = {0}, text = {0};
    struct rec_sample fixed = {.head = rec_head(REC_SAMPLE, 0, 0)};
    const struct rec *rec = REC_APPEND(&records, fixed, {&fixed.raw, payload, size});
    struct rec_sample *sample = memcpy(mem_zeroed(1, sizeof fixed + size), rec, sizeof fixed + size);
    char *whole = mem_format(FIELDS "%s\n", format);
    struct parse_trial trial = {0};
    struct tracepoint *tracepoint = tracepoint_create(&trial, whole, word_size);
    CHECK(tracepoint);
    parse_trial_deinit(&trial);
    tracepoint_print(tracepoint, sample, &(struct code_namer){name_code, NULL}, &text);
    VEC_PUSH(text, 0);
    if (expected && strcmp((const char *)text.at, expected) != 0) {
        fprintf(stderr, "%s\n  gave     %s\n  expected %s\n", format, (const char *)text.at, expected);
        abort();
    }
    tracepoint_destroy(tracepoint);
    free(whole);
    free(sample);
    VEC_FREE(records);
    VEC_FREE(text);
}

#define AS_IN_C(...)                                                                                         \
    do {                                                                                                     \
        char *expected = mem_format(__VA_ARGS__);                                                            \
        expect(#__VA_ARGS__, REC, sizeof *REC, 8, expected);                                                 \
        free(expected);                                                                                      \
    } while (0)

static void test_as_in_c(uint64_t seed)
{
    struct payload payload = {.wide = random_next(&seed) >> random_below(&seed, 64), .name = "abcdef"};
    payload.number = (int32_t)random_next(&seed) >> random_below(&seed, 32);
    payload.small = (uint16_t)random_next(&seed);
    payload.tiny = (int8_t)random_next(&seed);
    payload.byte = (uint8_t)random_below(&seed, 4);
    payload.words[1] = (uint32_t)random_next(&seed);
    const struct payload *REC = &payload;
    AS_IN_C("%lu %lx %#lx %lX %lo %20lu|%-20lx|%018lx", REC->wide, REC->wide, REC->wide, REC->wide, REC->wide,
            REC->wide, REC->wide, REC->wide);
    AS_IN_C("%d %i %u %x %+d %08d %-8d|%.5d %#010x", REC->number, REC->number, REC->number, REC->number,
            REC->number, REC->number, REC->number, REC->number, REC->number);
    AS_IN_C("%d %hd %hx %x %u 100%% \"%*d\"", REC->tiny, REC->small, REC->small, REC->tiny, REC->words[1],
            REC->byte, REC->tiny);
    AS_IN_C("%s|%8s|%-8s|%.2s|%.*s", REC->name, REC->name, REC->name, REC->name, REC->byte, REC->name);
    AS_IN_C("%s %c %d", REC->number < 0 ? "failed" : "done", REC->byte & 1 ? 'x' : '-',
            !REC->byte || REC->tiny >= 5);
    AS_IN_C("%lu %d %d %d", (REC->wide >> 20) & ((1U << 12) - 1), REC->number / 7, REC->tiny % 3,
            (unsigned char)(REC->small * 3));
    AS_IN_C("%u %u %d %lu %ld", (REC->words[1] * 3) >> 4, (0 - REC->words[1]) / 7,
            (REC->words[1] - 0x7fffffff) > 5, (unsigned long)(~REC->words[1]), REC->number * 3000L);
}

#define LATER_FIELDS                                                                                         \
    "number=-2 small=0 tiny=0 byte=0 name=12345678 path=/etc near=etc words={1,255} "                        \
    "address={32,1,13,184,0,0,0,0,0,0,0,0,0,0,0,1}"

static const char *const cases[][2] = {
    {"\"%pS %ps %pS %p %p\", (void *)REC->site, (void *)REC->site, REC->wide, REC->site, 0",
     "function+0x1b function 0x25 0x101b (nil)"},
    {"\"%s\", __print_flags(REC->wide, \"|\", {5, \"A\"}, {4, \"B\"}, {(1 << 1), \"C\"}, {UNKNOWN, \"D\"})",
     "A|0x20"},
    {"\"%s %s\", __print_symbolic(REC->number, {0, \"zero\"}, {-2, \"minus\"}), __print_symbolic(REC->wide, "
     "{1, \"one\"})",
     "minus 0x25"},
    {"\"%s %s %u\", __get_str(path), __get_rel_str(near), __get_dynamic_array_len(path)", "/etc etc 5"},
    {"\"%s %s %s\", __print_hex(REC->address, 2), __print_hex_str(REC->address, 2), "
     "__print_array(REC->words, 9, 4)",
     "20 01 2001 {0x1,0xff}"},
    {"\"%pI4 %pI6c %pM %3ph\", REC->address, REC->address, REC->address, REC->address",
     "32.1.13.184 2001:db8::1 20:01:0d:b8:00:00 20 01 0d"},
    {"\"%pI6 %pU\", REC->address, REC->address",
     "2001:0db8:0000:0000:0000:0000:0000:0001 20010db8-0000-0000-0000-000000000001"},
    {"\"%d %d %u\\n\", REC->wide / REC->byte, REC->wide % REC->byte, REC->words[REC->wide]", "0 0 0"},
    {"\"%s\", __print_hex_str(__get_dynamic_array(path), __get_dynamic_array_len(path))", "2f65746300"},
    {"\"\"", ""},
    {"\"%hhu %hhd\", REC->number, REC->number", "254 -2"},
    {"\"%s at %lx\", REC->wide & ONLY_IN_THE_KERNEL ? \"yes\" : \"no\", REC->site",
     "? at 101b wide=37 " LATER_FIELDS},
    {"\"%s\", only_in_the_kernel(REC->wide)", "site=4123 wide=37 " LATER_FIELDS},
};

static const struct payload known = {
    .site = 0x101b,
    .wide = 0x25,
    .number = -2,
    .name = {'1', '2', '3', '4', '5', '6', '7', '8'},
    .path = 5 << 16 | offsetof(struct payload, tail),
    .near = 4 << 16 | (offsetof(struct payload, tail) + 1 - offsetof(struct payload, words)),
    .words = {1, 255},
    .address = {0x20, 1, 0x0d, 0xb8, [15] = 1},
    .tail = "/etc"};

/* The sanitizers see any read outside the sample. */
static void test_damaged_sample(uint64_t seed)
{
    struct payload payload = known;
    for (size_t i = 0; i < 20; i++)
        ((uint8_t *)&payload)[random_below(&seed, sizeof payload)] = (uint8_t)random_next(&seed);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(cases[i][0], &payload, random_below(&seed, sizeof payload + 1), 8, NULL);
}

static void test_fields(void)
{
    struct parse_trial trial = {0};
    struct tracepoint *tracepoint = tracepoint_create(&trial, FIELDS "\"%pS\", (void *)REC->site\n", 8);
    CHECK(tracepoint && tracepoint_field(tracepoint, "site")->is_code &&
          !tracepoint_field(tracepoint, "wide")->is_code);
    CHECK(tracepoint_field(tracepoint, "common_pid")->is_common && !tracepoint_field(tracepoint, "missing"));
    tracepoint_destroy(tracepoint);
    CHECK(!tracepoint_create(&trial, "no format", 8));
    parse_trial_deinit(&trial);
}

int main(void)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(cases[i][0], &known, sizeof known, 8, cases[i][1]);
    expect("\"%lx %llx\", REC->number, REC->number", &known, sizeof known, 4, "fffffffe fffffffffffffffe");
    for (uint64_t seed = 0; seed < 200; seed++) {
        test_as_in_c(seed);
        test_damaged_sample(seed);
    }
    test_fields();
    return 0;
}
