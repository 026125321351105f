#include "d/consumer/probes.h"

#include <fnmatch.h>
#include <string.h>

#include "d/consumer/notice.h"
#include "d/consumer/offer.h"

enum {
    BEGIN_ID = 1,
    END_ID,
    ERROR_ID,
    TIMER_LIMIT = 64,
    SHORTEST_PERIOD_NS = 200 * 1000
};

static bool glob_matches(const char *glob, const char *name)
{
    return !*glob || !fnmatch(glob, name, 0);
}

/* What comes before a dot or a parameter list is a name too: libc for libc.so.6. */
static bool stem_matches(const char *glob, const char *name, char separator)
{
    if (glob_matches(glob, name))
        return true;
    for (const char *end = strchr(name, separator); end; end = strchr(end + 1, separator)) {
        g_autofree char *stem = g_strndup(name, end - name);
        /* "strlen (resolver)" is not strlen. */
        if (!g_str_has_suffix(stem, " ") && glob_matches(glob, stem))
            return true;
    }
    return false;
}

bool d_pattern_matches_module(const struct d_pattern *pattern, const struct d_offer *offer)
{
    const char *provider = pattern->parts[PART_PROVIDER], *module = pattern->parts[PART_MODULE];
    return (offer->needs_exact_provider ? g_str_equal(provider, offer->names[PART_PROVIDER])
                                        : glob_matches(provider, offer->names[PART_PROVIDER])) &&
           (stem_matches(module, offer->names[PART_MODULE], '.') ||
            (offer->is_executable && g_str_equal(module, "a.out")));
}

/* With no function's name yet, it says whether the rest matches. */
static bool matches(const struct d_pattern *pattern, const struct d_offer *offer)
{
    const char *glob = pattern->parts[PART_FUNCTION], *function = offer->names[PART_FUNCTION];
    return glob_matches(pattern->parts[PART_NAME], offer->names[PART_NAME]) &&
           d_pattern_matches_module(pattern, offer) &&
           (!function || stem_matches(glob, function, '(') || !g_strcmp0(glob, offer->symbol));
}

bool d_offer_is_wanted(const struct d_probes *probes, const struct d_offer *offer)
{
    for (guint i = 0; i < probes->patterns->len; i++)
        if (matches(d_pattern_at(probes, i), offer))
            return true;
    return false;
}

static pid_t pid_at_end(const char *provider)
{
    const char *digits = provider + strlen(provider);
    while (digits > provider && g_ascii_isdigit(digits[-1]))
        digits--;
    uint64_t pid = g_ascii_strtoull(digits, NULL, 10);
    return pid <= INT32_MAX ? pid : 0;
}

static void free_probe(void *pointer)
{
    struct d_probe *probe = pointer;
    for (int i = 0; probe && i < PART_COUNT; i++)
        g_free(probe->names[i]);
    g_free(probe);
}

/* Sites with one name are one probe: the copies of a USDT note, or a library that is loaded again.
 */
static const struct d_probe *obtain_probe(struct d_probes *probes, const struct d_offer *offer,
                                          bool *is_new)
{
    const char *const *names = offer->names;
    char *full_name = g_strjoin(":", names[0], names[1], names[2], names[3], NULL);
    struct d_probe *probe = g_hash_table_lookup(probes->by_name, full_name);
    if (!(*is_new = !probe)) {
        g_free(full_name);
        return probe;
    }
    probe = g_new(struct d_probe, 1);
    *probe = (struct d_probe){offer->id ? offer->id : probes->by_id->len, probes->next_epid, {0}};
    for (int i = 0; i < PART_COUNT; i++)
        probe->names[i] = g_strdup(names[i]);
    if (!offer->id)
        g_ptr_array_add(probes->by_id, NULL);
    probes->by_id->pdata[probe->id] = probe;
    g_hash_table_insert(probes->by_name, full_name, probe);
    return probe;
}

/* Appends the offer's site to `bytes`, which begin at `offset` in the catalog. 0 if none matches.
 */
static uint32_t build_site(struct d_probes *probes, const struct d_offer *offer, GByteArray *bytes,
                           size_t offset)
{
    static const uint8_t padding[8];
    if (!d_offer_is_wanted(probes, offer))
        return 0;
    bool is_new;
    const struct d_probe *probe = obtain_probe(probes, offer, &is_new);
    struct script_site site = {.id = probe->id,
                               .first_epid = probe->first_epid,
                               .address = offer->address,
                               .period_ns = offer->period_ns,
                               .operand_count = offer->operand_count};
    for (int i = 0; i < PART_COUNT; i++) {
        site.names[i] = d_program_head(probes->program)->catalog + offset + bytes->len;
        g_byte_array_append(bytes, (const void *)probe->names[i], strlen(probe->names[i]) + 1);
    }
    g_byte_array_append(bytes, padding, -bytes->len % sizeof padding);
    guint start = bytes->len;
    g_byte_array_set_size(bytes, start + sizeof site);

    for (guint i = 0; i < probes->patterns->len; i++) {
        struct d_pattern *pattern = d_pattern_at(probes, i);
        if (!matches(pattern, offer))
            continue;
        struct script_enabling enabling = {pattern->description->code,
                                           pid_at_end(pattern->parts[PART_PROVIDER])};
        g_byte_array_append(bytes, (const void *)&enabling, sizeof enabling);
        site.enabling_count++;
        pattern->matched += (is_new || !pattern->matched) && !offer->is_tentative;
        probes->next_epid += is_new;
    }
    memcpy(bytes->data + start, &site, sizeof site);
    if (site.operand_count)
        g_byte_array_append(bytes, (const void *)offer->operands,
                            site.operand_count * sizeof *offer->operands);
    return (offset + start) / 8;
}

uint32_t d_offer_enable(struct d_probes *probes, struct d_image *image, const struct d_offer *offer)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    uint32_t site = build_site(probes, offer, bytes, image->catalog_size);
    if (site && image->catalog_size + bytes->len > SCRIPT_CATALOG_SIZE) {
        d_notice("no room to enable %s:%s:%s:%s", offer->names[0], offer->names[1], offer->names[2],
                 offer->names[3]);
        return 0;
    }
    if (site)
        memcpy(image->region + d_program_head(probes->program)->catalog + image->catalog_size,
               bytes->data, bytes->len);
    image->catalog_size += bytes->len;
    return site;
}

static uint32_t enable_fixed(struct d_probes *probes, const char *provider, const char *name,
                             uint32_t id, uint64_t period_ns)
{
    struct d_offer offer = {.names = {provider, "", "", name}, .id = id, .period_ns = period_ns};
    return build_site(probes, &offer, probes->catalog, 0);
}

static bool refuse_pattern(const struct d_probes *probes, const struct d_pattern *pattern,
                           const char *reason, GError **error)
{
    const struct d_description *description = pattern->description;
    char *const *parts = pattern->parts;
    g_autofree char *cause =
        g_strdup_printf("probe description %s:%s:%s:%s does not match any probes%s%s", parts[0],
                        parts[1], parts[2], parts[3], reason ? ": " : "", reason ? reason : "");
    d_program_error(probes->program, description->source,
                    description->source->path ? description->location : (struct d_location){0},
                    "D_PDESC_ZERO", cause, error);
    return false;
}

/* A probe of the provider profile comes into being when a description names it. */
static bool enable_periodic(struct d_probes *probes, const struct d_pattern *pattern,
                            GError **error)
{
    const char *name = pattern->parts[PART_NAME];
    bool is_tick = g_str_has_prefix(name, "tick-");
    if (pattern->matched || (!is_tick && !g_str_has_prefix(name, "profile-")))
        return true;
    uint64_t period = d_parse_period(strchr(name, '-') + 1);
    if (period < SHORTEST_PERIOD_NS ||
        !matches(pattern, &(struct d_offer){.names = {"profile", "", "", name}}))
        return true;

    uint32_t site = enable_fixed(probes, "profile", name, 0, period);
    if (is_tick) {
        g_array_append_vals(probes->timers, &(struct d_timer){site, 0}, 1);
        return probes->timers->len <= TIMER_LIMIT ||
               refuse_pattern(probes, pattern, "there can be only 64 tick probes", error);
    }
    for (int i = 0; i < SCRIPT_PROFILE_LIMIT; i++) {
        if (!probes->profiles[i]) {
            probes->profiles[i] = site;
            return true;
        }
    }
    return refuse_pattern(probes, pattern, "there can be only 8 profile probes", error);
}

static bool check_provider(const struct d_probes *probes, struct d_pattern *pattern, GError **error)
{
    char *const *parts = pattern->parts;
    if (!pattern->description->needs_kernel)
        return true;
    g_autofree char *reason =
        g_strdup_printf("only a kernel can give the %s provider", parts[PART_PROVIDER]);
    if (!probes->program->options.zdefs)
        return refuse_pattern(probes, pattern, reason, error);
    d_notice("skipping %s:%s:%s:%s: %s", parts[0], parts[1], parts[2], parts[3], reason);
    pattern->is_skipped = true;
    return true;
}

static void clear_pattern(void *pointer)
{
    for (int i = 0; i < PART_COUNT; i++)
        g_free(((struct d_pattern *)pointer)->parts[i]);
}

struct d_probes *d_probes_new(struct d_program *program, GError **error)
{
    struct d_probes *probes = g_new(struct d_probes, 1);
    *probes = (struct d_probes){
        .program = program,
        .patterns = g_array_new(false, true, sizeof(struct d_pattern)),
        .by_id = g_ptr_array_new_with_free_func(free_probe),
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .next_epid = 1,
        .catalog = g_byte_array_new(),
        .timers = g_array_new(false, false, sizeof(struct d_timer)),
    };
    g_ptr_array_set_size(probes->by_id, ERROR_ID + 1);
    g_array_set_clear_func(probes->patterns, clear_pattern);
    g_array_set_size(probes->patterns, program->descriptions->len);
    for (guint i = 0; i < probes->patterns->len; i++) {
        struct d_pattern *pattern = d_pattern_at(probes, i);
        pattern->description = program->descriptions->pdata[i];
        for (int part = 0; part < PART_COUNT; part++)
            pattern->parts[part] = g_strdup(pattern->description->parts[part]);
    }
    probes->begin = enable_fixed(probes, "dtrace", "BEGIN", BEGIN_ID, 0);
    probes->end = enable_fixed(probes, "dtrace", "END", END_ID, 0);
    probes->error = enable_fixed(probes, "dtrace", "ERROR", ERROR_ID, 0);
    d_program_head(program)->error_site = probes->error;

    for (guint i = 0; i < probes->patterns->len; i++) {
        if (!check_provider(probes, d_pattern_at(probes, i), error) ||
            !enable_periodic(probes, d_pattern_at(probes, i), error)) {
            d_probes_free(probes);
            return NULL;
        }
    }
    return probes;
}

void d_probes_free(struct d_probes *probes)
{
    g_array_unref(probes->patterns);
    g_ptr_array_unref(probes->by_id);
    g_hash_table_unref(probes->by_name);
    g_byte_array_unref(probes->catalog);
    g_array_unref(probes->timers);
    g_free(probes);
}

void d_probes_set_target(struct d_probes *probes, pid_t target)
{
    g_autofree char *digits = g_strdup_printf("%d", target);
    probes->target = target;
    for (guint i = 0; i < probes->patterns->len; i++) {
        char **parts = d_pattern_at(probes, i)->parts;
        for (int part = 0; part < PART_COUNT; part++) {
            GString *text = g_string_new(parts[part]);
            g_string_replace(text, "$target", digits, 0);
            g_free(parts[part]);
            parts[part] = g_string_free(text, false);
        }
    }
}

const struct script_site *d_probes_site(const struct d_probes *probes, uint32_t site)
{
    return site ? (const void *)(probes->catalog->data + site * 8ull) : NULL;
}

const struct d_probe *d_probes_find(const struct d_probes *probes, uint32_t id)
{
    return id < probes->by_id->len ? probes->by_id->pdata[id] : NULL;
}

/* Its provider is like ruby*, or like pid$target with no target. */
static bool lacks_process(const struct d_probes *probes, const struct d_pattern *pattern)
{
    const char *provider = pattern->parts[PART_PROVIDER];
    return !probes->target && !pattern->matched &&
           (g_str_has_suffix(provider, "*") || g_str_has_suffix(provider, "0"));
}

bool d_probes_lack_process(const struct d_probes *probes)
{
    for (guint i = 0; i < probes->patterns->len; i++)
        if (lacks_process(probes, d_pattern_at(probes, i)))
            return true;
    return false;
}

bool d_probes_all_matched(const struct d_probes *probes, GError **error)
{
    for (guint i = 0; i < probes->patterns->len && !probes->program->options.zdefs; i++) {
        const struct d_pattern *pattern = d_pattern_at(probes, i);
        if (!pattern->matched)
            return refuse_pattern(
                probes, pattern,
                lacks_process(probes, pattern) ? "give a process with -c or -p" : NULL, error);
    }
    return true;
}

size_t d_probes_matched(const struct d_probes *probes, const struct d_source *source)
{
    size_t count = 0;
    for (guint i = 0; i < probes->patterns->len; i++)
        if (d_pattern_at(probes, i)->description->source == source)
            count += d_pattern_at(probes, i)->matched;
    return count;
}

pid_t d_probes_named_process(const struct d_probes *probes)
{
    for (guint i = 0; i < probes->patterns->len; i++) {
        const struct d_pattern *pattern = d_pattern_at(probes, i);
        pid_t pid = pid_at_end(pattern->parts[PART_PROVIDER]);
        if (pid && !pattern->is_skipped)
            return pid;
    }
    return 0;
}
