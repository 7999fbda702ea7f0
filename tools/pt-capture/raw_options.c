/* The options that describe a raw trace. */
#include "raw.h"

#include "base/parse.h"

#include <strings.h>

enum {
    OPTION_RAW = 0x400,
    OPTION_IMAGE,
    OPTION_UNIT,
    OPTION_UNFORMATTED,
    OPTION_CPU_MODEL,
    OPTION_PT_TIMING,
    OPTION_COUNTER_RATE,
};

enum {
    DEVARCH_VERSION_ETE = 5,
    MTC_PERIOD_MAX = 15,
};

/* A number in a list of NAME=VALUE. */
struct setting {
    const char *name;
    uint32_t *value;
    bool is_given;
};

static void parse_settings(struct argp_state *state, const char *option, const char *text,
                           struct setting *settings, size_t count)
{
    char *copy = strdupa(text);
    for (char *value; (value = strsep(&copy, ","));) {
        const char *name = strsep(&value, "=");
        size_t index = 0;
        uint64_t number = 0;
        while (index < count && strcasecmp(settings[index].name, name) != 0)
            index++;
        if (index == count) {
            argp_error(state, "cannot use %s '%s': '%s' is not one of its names; see pt-capture(1)", option,
                       text, name);
        } else if (!value || !parse_number(value, &number) || number > UINT32_MAX) {
            argp_error(state, "cannot use %s '%s': %s needs a 32-bit number", option, text, name);
        } else {
            *settings[index].value = (uint32_t)number;
            settings[index].is_given = true;
        }
    }
}

/* The registers of most Cortex-A cores: 64-bit addresses, 32-bit context IDs and no speculation. */
static struct rec_etm_unit usual_unit(void)
{
    return (struct rec_etm_unit){.head = rec_head(REC_ETM_UNIT, 0, 0),
                                 .protocol = ETM_V4,
                                 .idr0 = 0x28000ea1,
                                 .idr1 = 0x4100f403,
                                 .idr2 = 0x488};
}

static void parse_unit(struct argp_state *state, const char *text, struct raw_options *options)
{
    enum {
        ETMIDR,
        ETMCR,
        ETMCCER
    };
    struct rec_etm_unit unit = usual_unit();
    uint32_t id = 0;
    struct setting registers[] = {
        {"ETMIDR", &unit.idr0, false},        {"ETMCR", &unit.config, false},
        {"ETMCCER", &unit.idr1, false},       {"ETMTRACEIDR", &id, false},
        {"TRCTRACEIDR", &id, false},          {"TRCCONFIGR", &unit.config, false},
        {"TRCIDR0", &unit.idr0, false},       {"TRCIDR1", &unit.idr1, false},
        {"TRCIDR2", &unit.idr2, false},       {"TRCIDR8", &unit.idr8, false},
        {"TRCDEVARCH", &unit.devarch, false}, {"TRCAUTHSTATUS", &unit.authstatus, false},
    };
    parse_settings(state, "--unit", text, registers, COUNT_OF(registers));
    if (registers[ETMIDR].is_given != registers[ETMCR].is_given ||
        registers[ETMIDR].is_given != registers[ETMCCER].is_given)
        argp_error(state, "cannot use --unit '%s': ETMv3 and PTM need all of ETMIDR, ETMCR and ETMCCER",
                   text);
    if (id >= TRACE_ID_LIMIT)
        argp_error(state, "cannot use --unit '%s': a trace ID is below %#x", text, TRACE_ID_LIMIT);
    VEC_EACH (other, options->units)
        if (!id || !other->trace_id || other->trace_id == id)
            argp_error(state, "cannot use --unit '%s': several units each need a trace ID of their own",
                       text);
    if (registers[ETMIDR].is_given)
        unit.protocol = etm3_protocol(unit.idr0);
    else if ((unit.devarch >> 12 & 15) >= DEVARCH_VERSION_ETE)
        unit.protocol = ETM_ETE;
    unit.trace_id = (uint8_t)id;
    unit.head.cpu = (int32_t)options->units.count;
    VEC_PUSH(options->units, unit);
}

static void parse_timing(struct argp_state *state, const char *text, struct rec_pt_info *pt)
{
    struct setting settings[] = {{"mtc_period", &pt->mtc_period, false},
                                 {"tsc_ctc_numerator", &pt->tsc_ctc_numerator, false},
                                 {"tsc_ctc_denominator", &pt->tsc_ctc_denominator, false},
                                 {"max_nonturbo_ratio", &pt->max_nonturbo_ratio, false}};
    parse_settings(state, "--pt-timing", text, settings, COUNT_OF(settings));
    if (pt->mtc_period > MTC_PERIOD_MAX)
        argp_error(state, "cannot use --pt-timing '%s': mtc_period is at most %d", text, MTC_PERIOD_MAX);
    pt->flags = PT_HAS_MTC | PT_HAS_CYC;
}

static void parse_cpu_model(struct argp_state *state, const char *text, struct raw_options *options)
{
    uint64_t numbers[3] = {0};
    size_t count = 0;
    char *rest = strdupa(text);
    bool good = true;
    for (const char *part; good && (part = strsep(&rest, ",/"));)
        good =
            count < COUNT_OF(numbers) && parse_number(part, &numbers[count]) && numbers[count++] <= UINT8_MAX;
    if (!good || count < 2)
        argp_error(state, "cannot use --cpu-model '%s': expected FAMILY,MODEL[,STEPPING], as in 6,85,4",
                   text);
    free(options->cpuid);
    options->cpuid =
        mem_format("GenuineIntel,%u,%u,%u", (uint8_t)numbers[0], (uint8_t)numbers[1], (uint8_t)numbers[2]);
}

/* A file's name may have an @ of its own. */
static struct raw_image parse_image(const char *text)
{
    struct raw_image image = {.path = mem_string(text)};
    char *at = strrchr(image.path, '@');
    image.has_address = at && parse_number(at + 1, &image.address);
    if (image.has_address)
        *at = 0;
    return image;
}

static void check(struct argp_state *state, struct raw_options *options)
{
    if (!options->format && (options->images.count || options->counter_rate))
        argp_error(state, "--image and --counter-rate describe a raw trace, so they need --raw");
    if (options->aux_format != AUX_CORESIGHT && (options->units.count || options->is_unformatted))
        argp_error(state, "--unit and --unformatted need --raw cs_etm");
    if (options->aux_format != AUX_INTEL_PT && (options->cpuid || options->pt.flags))
        argp_error(state, "--cpu-model and --pt-timing need --raw intel_pt");
    if (options->pt.flags && !options->counter_rate)
        argp_error(state, "--pt-timing needs --counter-rate");
    if (options->is_unformatted && options->units.count > 1)
        argp_error(state, "a trace without frames has one source, so --unformatted goes with one --unit");
    if (options->aux_format == AUX_CORESIGHT && !options->units.count)
        VEC_PUSH(options->units, usual_unit());
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    static const char *const formats[] = {[AUX_INTEL_PT] = "intel_pt",
                                          [AUX_INTEL_BTS] = "intel_bts",
                                          [AUX_CORESIGHT] = "cs_etm",
                                          [AUX_ARM_SPE] = "arm_spe"};
    struct raw_options *options = state->input;
    switch (key) {
    case OPTION_RAW:
        options->format = argument;
        for (options->aux_format = AUX_ARM_SPE; options->aux_format; options->aux_format--)
            if (strcmp(formats[options->aux_format], argument) == 0)
                return 0;
        argp_error(state, "cannot use --raw '%s': expected intel_pt, intel_bts, cs_etm or arm_spe", argument);
        return 0;
    case OPTION_IMAGE:
        VEC_PUSH(options->images, parse_image(argument));
        return 0;
    case OPTION_UNIT:
        parse_unit(state, argument, options);
        return 0;
    case OPTION_UNFORMATTED:
        options->is_unformatted = true;
        return 0;
    case OPTION_CPU_MODEL:
        parse_cpu_model(state, argument, options);
        return 0;
    case OPTION_PT_TIMING:
        parse_timing(state, argument, &options->pt);
        return 0;
    case OPTION_COUNTER_RATE:
        if (!parse_number(argument, &options->counter_rate) || !options->counter_rate)
            argp_error(state, "cannot use --counter-rate '%s': expected ticks a second", argument);
        return 0;
    case ARGP_KEY_END:
        check(state, options);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option option_list[] = {
    {"raw", OPTION_RAW, "FORMAT", 0, "The input is bare trace: intel_pt, intel_bts, cs_etm or arm_spe", 0},
    {"image", OPTION_IMAGE, "FILE[@ADDRESS]", 0,
     "Code that ran: an ELF file and its load bias, or a memory dump and its address", 0},
    {"unit", OPTION_UNIT, "REGISTER=VALUE,...", 0, "The registers of one CoreSight trace unit", 0},
    {"unformatted", OPTION_UNFORMATTED, NULL, 0, "The CoreSight trace has no frames, as from a TRBE", 0},
    {"cpu-model", OPTION_CPU_MODEL, "FAMILY,MODEL[,STEPPING]", 0, "The Intel CPU, for its errata", 0},
    {"counter-rate", OPTION_COUNTER_RATE, "HZ", 0, "Use the trace's timestamps, which count at this rate", 0},
    {"pt-timing", OPTION_PT_TIMING, "NAME=VALUE,...", 0, "How to read Intel PT's MTC and CYC packets", 0},
    {0},
};

const struct argp raw_argp = {.options = option_list, .parser = parse_option};

void raw_options_deinit(struct raw_options *options)
{
    VEC_EACH (image, options->images)
        free(image->path);
    VEC_FREE(options->images);
    VEC_FREE(options->units);
    free(options->cpuid);
}
