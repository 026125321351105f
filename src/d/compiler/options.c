#include "d/compiler/options.h"

#include <string.h>

#include "d/vm/layout.h"

#define KIB    INT64_C(1024)
#define MIB    (KIB * KIB)
#define SECOND INT64_C(1000000000)

struct option {
    const char *name;
    enum {
        FLAG,
        SIZE,
        ENCODING,
        IGNORED_PERIOD,
        IGNORED
    } kind;
    bool settable_while_running;
    size_t field;
    int64_t min, max;
};

#define FIELD(name) offsetof(struct d_options, name)

static const struct option known_options[] = {
    {"agghist", FLAG, true, FIELD(agghist), 0, 1},
    {"aggpack", FLAG, true, FIELD(aggpack), 0, 1},
    {"aggzoom", FLAG, true, FIELD(aggzoom), 0, 1},
    {"encoding", ENCODING, true, FIELD(encoding), ENCODING_ASCII, ENCODING_UTF8},
    {"aggsortkey", FLAG, true, FIELD(aggsortkey), 0, 1},
    {"aggsortkeypos", SIZE, true, FIELD(aggsortkeypos), 0, INT32_MAX},
    {"aggsortpos", SIZE, true, FIELD(aggsortpos), 0, INT32_MAX},
    {"aggsortrev", FLAG, true, FIELD(aggsortrev), 0, 1},
    {"flowindent", FLAG, true, FIELD(flowindent), 0, 1},
    {"quiet", FLAG, true, FIELD(quiet), 0, 1},
    {"rawbytes", FLAG, true, FIELD(rawbytes), 0, 1},
    {"stackindent", SIZE, true, FIELD(stackindent), 0, 256},
    {"argref", FLAG, false, FIELD(argref), 0, 1},
    {"defaultargs", FLAG, false, FIELD(defaultargs), 0, 1},
    {"destructive", FLAG, false, FIELD(destructive), 0, 1},
    {"empty", FLAG, false, FIELD(empty), 0, 1},
    {"errtags", FLAG, false, FIELD(errtags), 0, 1},
    {"interpret", FLAG, false, FIELD(interpret), 0, 1},
    {"noerror", FLAG, false, FIELD(noerror), 0, 1},
    {"zdefs", FLAG, false, FIELD(zdefs), 0, 1},
    {"aggsize", SIZE, false, FIELD(aggsize), 1, 4096 * MIB},
    {"bufsize", SIZE, false, FIELD(bufsize), 1, 4096 * MIB},
    {"dynvarsize", SIZE, false, FIELD(dynvarsize), 1, 4096 * MIB},
    {"jstackframes", SIZE, false, FIELD(jstackframes), 1, SCRIPT_FRAME_LIMIT},
    {"nspec", SIZE, false, FIELD(nspec), 0, SCRIPT_SPECULATION_LIMIT},
    {"scratchsize", SIZE, false, FIELD(scratchsize), 1, 64 * MIB},
    {"specsize", SIZE, false, FIELD(specsize), 0, 256 * MIB},
    {"strsize", SIZE, false, FIELD(strsize), 2, 64 * KIB},
    {"ustackframes", SIZE, false, FIELD(ustackframes), 1, SCRIPT_FRAME_LIMIT},
    /* These tune what only a kernel has. */
    {"aggrate", IGNORED_PERIOD, true, 0, 0, 0},
    {"cleanrate", IGNORED_PERIOD, false, 0, 0, 0},
    {"statusrate", IGNORED_PERIOD, true, 0, 0, 0},
    {"switchrate", IGNORED_PERIOD, true, 0, 0, 0},
    {"bufpolicy", IGNORED, false, 0, 0, 0},
    {"bufresize", IGNORED, false, 0, 0, 0},
    {"droptags", IGNORED, false, 0, 0, 0},
    {"evaltime", IGNORED, false, 0, 0, 0},
    {"jstackstrsize", IGNORED, false, 0, 0, 0},
    {"libdir", IGNORED, false, 0, 0, 0},
    {"mangled", IGNORED, false, 0, 0, 0},
    {"nolibs", IGNORED, false, 0, 0, 0},
    {"stackframes", IGNORED, false, 0, 0, 0},
    {"temporal", IGNORED, false, 0, 0, 0},
};

struct d_options d_options_default(void)
{
    return (struct d_options){.strsize = 256,
                              .bufsize = 8 * MIB,
                              .aggsize = 4 * MIB,
                              .dynvarsize = 64 * MIB,
                              .scratchsize = MIB,
                              .specsize = 512 * KIB,
                              .nspec = 1,
                              .ustackframes = 100,
                              .jstackframes = 50,
                              .stackindent = 14};
}

uint64_t d_parse_period(const char *text)
{
    static const struct {
        const char *brief, *full;
        uint64_t nanoseconds;
    } units[] = {{"ns", "nsec", 1},           {"us", "usec", 1000},
                 {"ms", "msec", 1000000},     {"s", "sec", SECOND},
                 {"m", "min", 60 * SECOND},   {"h", "hour", 3600 * SECOND},
                 {"d", "day", 86400 * SECOND}};
    char *unit;
    uint64_t number = g_ascii_strtoull(text, &unit, 10), period;

    if (!g_ascii_isdigit(*text) || !number)
        return 0;
    if (!*unit || !g_ascii_strcasecmp(unit, "hz"))
        return SECOND / number;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (!g_ascii_strcasecmp(unit, units[i].brief) || !g_ascii_strcasecmp(unit, units[i].full))
            return g_uint64_checked_mul(&period, number, units[i].nanoseconds) &&
                           period <= INT64_MAX
                       ? period
                       : 0;
    return 0;
}

/* These three return -1 for a bad value. */
static int64_t parse_size(const char *text)
{
    static const char suffixes[] = "kmgt";
    char *end;
    if (!text || !g_ascii_isdigit(*text))
        return -1;
    uint64_t size = g_ascii_strtoull(text, &end, 0);
    const char *suffix = *end && !end[1] ? strchr(suffixes, g_ascii_tolower(*end)) : NULL;
    int shift = suffix ? 10 * (int)(suffix - suffixes + 1) : 0;
    return (*end && !suffix) || size > (uint64_t)INT64_MAX >> shift ? -1 : (int64_t)size << shift;
}

static int64_t parse_flag(const char *text)
{
    static const char *const words[] = {"no",       "yes",     "false", "true",    "off",
                                        "on",       "0",       "1",     "disable", "enable",
                                        "disabled", "enabled", "unset", "set"};
    if (!text || !*text)
        return 1;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (!g_ascii_strcasecmp(text, words[i]))
            return i % 2;
    return -1;
}

static int64_t parse_encoding(const char *text)
{
    return !g_strcmp0(text, "ascii")  ? ENCODING_ASCII
           : !g_strcmp0(text, "utf8") ? ENCODING_UTF8
                                      : -1;
}

static bool refuse(GError **error, const char *message)
{
    g_set_error_literal(error, D_ERROR, 0, message);
    return false;
}

bool d_options_set(struct d_options *options, const char *name, const char *value, bool running,
                   GError **error)
{
    const struct option *option = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(known_options); i++)
        if (g_str_equal(known_options[i].name, name))
            option = &known_options[i];
    if (!option)
        return refuse(error, "Invalid option name");
    if (running && !option->settable_while_running)
        return refuse(error, "Operation illegal when tracing is active");
    if (option->kind == IGNORED ||
        (option->kind == IGNORED_PERIOD && value && g_ascii_isdigit(*value)))
        return true;

    int64_t number = option->kind == FLAG       ? parse_flag(value)
                     : option->kind == SIZE     ? parse_size(value)
                     : option->kind == ENCODING ? parse_encoding(value)
                                                : -1;
    if (number < 0)
        return refuse(error, "Invalid value for specified option");
    if (number < option->min || number > option->max) {
        g_set_error(error, D_ERROR, 0,
                    "Invalid value for specified option: it must be from %" G_GINT64_FORMAT
                    " to %" G_GINT64_FORMAT,
                    option->min, option->max);
        return false;
    }
    G_STRUCT_MEMBER(int64_t, options, option->field) = number;
    return true;
}

bool d_options_assign(struct d_options *options, const char *assignment, GError **error)
{
    const char *equals = strchr(assignment, '=');
    g_autofree char *name = g_strndup(assignment, strcspn(assignment, "="));
    return d_options_set(options, name, equals ? equals + 1 : NULL, false, error);
}
