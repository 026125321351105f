#include "d/providers/probes.h"

#include <fnmatch.h>
#include <string.h>

#include "d/providers/notice.h"
#include "stacks/stacks.h"
#include "views/terminal.h"

static bool glob_matches(const char *glob, const char *name)
{
    return !*glob || !name || !fnmatch(glob, name, 0);
}

/* A name also matches without its suffixes or parameter list, so libc matches libc.so.6. */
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

bool d_pattern_matches_module(const struct d_pattern *pattern, const struct d_candidate *candidate)
{
    const char *provider = pattern->parts[PART_PROVIDER], *module = pattern->parts[PART_MODULE];
    return (!candidate->accepts || candidate->accepts(pattern)) &&
           (candidate->needs_exact_provider
                ? g_str_equal(provider, candidate->names[PART_PROVIDER])
                : glob_matches(provider, candidate->names[PART_PROVIDER])) &&
           (stem_matches(module, candidate->names[PART_MODULE], '.') ||
            (candidate->is_executable && g_str_equal(module, "a.out")));
}

bool d_pattern_matches(const struct d_pattern *pattern, const struct d_candidate *candidate)
{
    const char *glob = pattern->parts[PART_FUNCTION], *function = candidate->names[PART_FUNCTION];
    return glob_matches(pattern->parts[PART_NAME], candidate->names[PART_NAME]) &&
           d_pattern_matches_module(pattern, candidate) &&
           (!function || stem_matches(glob, function, '(') || !g_strcmp0(glob, candidate->symbol));
}

bool d_pattern_may_match(const struct d_pattern *pattern, const char *provider, const char *name)
{
    const char *glob = pattern->parts[PART_PROVIDER];
    return !strncmp(glob, provider, MIN(strcspn(glob, "*?["), strlen(provider))) &&
           glob_matches(pattern->parts[PART_NAME], name);
}

bool d_probes_name_symbol(const struct d_probes *probes, const char *symbol)
{
    for (guint i = 0; i < probes->patterns->len; i++)
        if (g_str_equal(d_pattern_at(probes, i)->parts[PART_FUNCTION], symbol))
            return true;
    return false;
}

bool d_candidate_is_wanted(const struct d_probes *probes, const struct d_candidate *candidate)
{
    for (guint i = 0; i < probes->patterns->len; i++)
        if (d_pattern_matches(d_pattern_at(probes, i), candidate))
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
static const struct d_probe *obtain_probe(struct d_probes *probes,
                                          const struct d_candidate *candidate, bool *is_new)
{
    const char *const *names = candidate->names;
    char *full_name = g_strjoin(":", names[0], names[1], names[2], names[3], NULL);
    struct d_probe *probe = g_hash_table_lookup(probes->by_name, full_name);
    if (!(*is_new = !probe)) {
        g_free(full_name);
        return probe;
    }
    probe = g_new(struct d_probe, 1);
    *probe = (struct d_probe){
        candidate->id ? candidate->id : probes->by_id->len, probes->next_epid, {0}};
    for (int i = 0; i < PART_COUNT; i++)
        probe->names[i] = terminal_escape(names[i]);
    if (!candidate->id)
        g_ptr_array_add(probes->by_id, NULL);
    probes->by_id->pdata[probe->id] = probe;
    g_hash_table_insert(probes->by_name, full_name, probe);
    return probe;
}

/* Appends a site to `bytes`, which begin at `offset` in the site table. Returns 0 if none is
 * wanted. */
static uint32_t build_site(struct d_probes *probes, const struct d_candidate *candidate,
                           GByteArray *bytes, size_t offset)
{
    static const uint8_t padding[8];
    if (!d_candidate_is_wanted(probes, candidate))
        return 0;
    bool is_new;
    const struct d_probe *probe = obtain_probe(probes, candidate, &is_new);
    struct script_site site = {.id = probe->id,
                               .first_epid = probe->first_epid,
                               .address = candidate->address,
                               .period_ns = candidate->period_ns,
                               .operand_count = candidate->operand_count};
    for (int i = 0; i < PART_COUNT; i++) {
        site.names[i] = d_program_head(probes->program)->site_table + offset + bytes->len;
        g_byte_array_append(bytes, (const void *)probe->names[i], strlen(probe->names[i]) + 1);
    }
    g_byte_array_append(bytes, padding, -bytes->len % sizeof padding);
    guint start = bytes->len;
    g_byte_array_set_size(bytes, start + sizeof site);

    for (guint i = 0; i < probes->patterns->len; i++) {
        struct d_pattern *pattern = d_pattern_at(probes, i);
        if (!d_pattern_matches(pattern, candidate))
            continue;
        struct script_enabling enabling = {pattern->description->code, pattern->description->native,
                                           pid_at_end(pattern->parts[PART_PROVIDER])};
        g_byte_array_append(bytes, (const void *)&enabling, sizeof enabling);
        site.enabling_count++;
        pattern->matched += (is_new || !pattern->matched) && !candidate->is_tentative;
        probes->next_epid += is_new;
    }
    memcpy(bytes->data + start, &site, sizeof site);
    if (site.operand_count)
        g_byte_array_append(bytes, (const void *)candidate->operands,
                            site.operand_count * sizeof *candidate->operands);
    return (offset + start) / 8;
}

uint32_t d_candidate_enable(struct d_probes *probes, struct d_exec *exec,
                            const struct d_candidate *candidate)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    uint32_t site = build_site(probes, candidate, bytes, exec->site_table_size);
    if (site && !d_exec_add_sites(exec, bytes)) {
        d_notice("no room to enable %s:%s:%s:%s", candidate->names[0], candidate->names[1],
                 candidate->names[2], candidate->names[3]);
        return 0;
    }
    return site;
}

uint32_t d_candidate_enable_everywhere(struct d_probes *probes, const struct d_candidate *candidate)
{
    return build_site(probes, candidate, probes->site_table, 0);
}

bool d_pattern_refuse(const struct d_probes *probes, const struct d_pattern *pattern,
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

static void clear_pattern(void *pointer)
{
    for (int i = 0; i < PART_COUNT; i++)
        g_free(((struct d_pattern *)pointer)->parts[i]);
}

struct d_probes *d_probes_new(struct d_program *program)
{
    struct d_probes *probes = g_new(struct d_probes, 1);
    *probes = (struct d_probes){
        .program = program,
        .patterns = g_array_new(false, true, sizeof(struct d_pattern)),
        .by_id = g_ptr_array_new_with_free_func(free_probe),
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .next_epid = 1,
        .site_table = g_byte_array_new(),
        .timers = g_array_new(false, false, sizeof(struct d_timer)),
    };
    g_ptr_array_set_size(probes->by_id, D_FIRST_FREE_ID);
    g_array_set_clear_func(probes->patterns, clear_pattern);
    g_array_set_size(probes->patterns, program->descriptions->len);
    for (guint i = 0; i < probes->patterns->len; i++) {
        struct d_pattern *pattern = d_pattern_at(probes, i);
        pattern->description = program->descriptions->pdata[i];
        for (int part = 0; part < PART_COUNT; part++)
            pattern->parts[part] = g_strdup(pattern->description->parts[part]);
    }
    return probes;
}

void d_probes_free(struct d_probes *probes)
{
    g_array_unref(probes->patterns);
    g_ptr_array_unref(probes->by_id);
    g_hash_table_unref(probes->by_name);
    g_byte_array_unref(probes->site_table);
    g_array_unref(probes->timers);
    g_clear_pointer(&probes->stacks, stacks_free);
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
    return site ? (const void *)(probes->site_table->data + site * 8ull) : NULL;
}

const struct d_probe *d_probes_find(const struct d_probes *probes, uint32_t id)
{
    return id < probes->by_id->len ? probes->by_id->pdata[id] : NULL;
}

static bool is_system_provider(const char *provider)
{
    return g_str_equal(provider, "syscall") || g_str_equal(provider, "proc") ||
           g_str_equal(provider, "sched") || g_str_equal(provider, "sysinfo");
}

bool d_probes_await_modules(const struct d_probes *probes)
{
    for (guint i = 0; i < probes->patterns->len; i++)
        if (!d_pattern_at(probes, i)->matched && !d_pattern_at(probes, i)->is_skipped)
            return true;
    return false;
}

/* Whether its provider needs a process, like ruby* or pid$target (pid0 here), and there is none. */
static bool lacks_process(const struct d_probes *probes, const struct d_pattern *pattern)
{
    const char *provider = pattern->parts[PART_PROVIDER];
    if (pattern->matched)
        return !probes->target && is_system_provider(provider);
    return !probes->target && (g_str_has_suffix(provider, "*") || g_str_has_suffix(provider, "0"));
}

bool d_probes_lack_process(const struct d_probes *probes)
{
    for (guint i = 0; i < probes->patterns->len; i++)
        if (lacks_process(probes, d_pattern_at(probes, i)))
            return true;
    return false;
}

bool d_probes_run_alone(const struct d_probes *probes, GError **error)
{
    for (guint i = 0; i < probes->patterns->len && !probes->program->options.zdefs; i++)
        if (is_system_provider(d_pattern_at(probes, i)->parts[PART_PROVIDER]))
            return d_pattern_refuse(probes, d_pattern_at(probes, i), "give a process with -c or -p",
                                    error);
    return true;
}

bool d_probes_all_matched(const struct d_probes *probes, GError **error)
{
    for (guint i = 0; i < probes->patterns->len && !probes->program->options.zdefs; i++) {
        const struct d_pattern *pattern = d_pattern_at(probes, i);
        if (!pattern->matched)
            return d_pattern_refuse(probes, pattern,
                                    lacks_process(probes, pattern) ? "give a process with -c or -p"
                                                                   : pattern->hint,
                                    error);
    }
    return true;
}

static bool is_about_program(const struct d_pattern *pattern)
{
    return *pattern->parts[PART_PROVIDER] &&
           !g_str_equal(pattern->parts[PART_PROVIDER], "dtrace") &&
           !g_str_equal(pattern->parts[PART_PROVIDER], "profile");
}

/* A quiet script hears of it only if it explains an empty result: none of the program's matched. */
void d_probes_report_unmatched(const struct d_probes *probes)
{
    g_autoptr(GHashTable) reported = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; probes->program->options.quiet && i < probes->patterns->len; i++)
        if (d_pattern_at(probes, i)->matched && is_about_program(d_pattern_at(probes, i)))
            return;
    for (guint i = 0; i < probes->patterns->len; i++) {
        const struct d_pattern *pattern = d_pattern_at(probes, i);
        char *const *parts = pattern->parts;
        if (!pattern->matched && !pattern->is_skipped &&
            g_hash_table_add(reported,
                             g_strjoin(":", parts[0], parts[1], parts[2], parts[3], NULL)))
            d_notice("%s:%s:%s:%s never matched a probe%s%s", parts[0], parts[1], parts[2],
                     parts[3], pattern->hint ? ": " : "", pattern->hint ? pattern->hint : "");
    }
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
