#include "d/probes.h"

#include <fnmatch.h>
#include <string.h>

#include "d/notice.h"
#include "symbols/usdt.h"

enum {
    BEGIN_ID = 1,
    END_ID,
    ERROR_ID,
    SHORTEST_PERIOD_NS = 200 * 1000
};

static const char *const kernel_providers[] = {
    "cpc",     "fbt",      "fc",      "fpuinfo", "fsinfo", "io",       "ip",
    "iscsi",   "kinst",    "mib",     "nfsv3",   "nfsv4",  "lockstat", "mach_trap",
    "proc",    "rawtp",    "sched",   "sctp",    "sdt",    "srp",      "tcp",
    "syscall", "sysevent", "sysinfo", "udp",     "vfs",    "vminfo",   NULL};

static const struct {
    const char *provider, *name;
} runtime_probes[] = {
#define RUNTIME_PROBE(identifier, provider, name, arguments) {provider, name},
    SCRIPT_PROBES(RUNTIME_PROBE)
#undef RUNTIME_PROBE
};

struct pattern {
    const struct d_description *description;
    char *parts[PART_COUNT]; /* with $target replaced */
    size_t matched;
    bool is_skipped;
};

/* A probe that a provider offers. */
struct offer {
    const char *names[PART_COUNT];
    uint32_t id; /* if it has a fixed one */
    bool is_executable;
    bool needs_exact_provider;
    bool is_tentative;  /* enable it, but do not count it as a match */
    const char *symbol; /* another name of the function, or NULL */
    uint64_t address, period_ns;
    const struct script_operand *operands;
    unsigned operand_count;
};

static struct pattern *pattern_at(const struct d_probes *probes, guint index)
{
    return &g_array_index(probes->patterns, struct pattern, index);
}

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
        if (glob_matches(glob, stem))
            return true;
    }
    return false;
}

static bool matches_module(const struct pattern *pattern, const struct offer *offer)
{
    const char *provider = pattern->parts[PART_PROVIDER], *module = pattern->parts[PART_MODULE];
    return (offer->needs_exact_provider ? g_str_equal(provider, offer->names[PART_PROVIDER])
                                        : glob_matches(provider, offer->names[PART_PROVIDER])) &&
           (stem_matches(module, offer->names[PART_MODULE], '.') ||
            (offer->is_executable && g_str_equal(module, "a.out")));
}

/* With no function's name yet, it says whether the rest matches. */
static bool matches(const struct pattern *pattern, const struct offer *offer)
{
    const char *glob = pattern->parts[PART_FUNCTION], *function = offer->names[PART_FUNCTION];
    return glob_matches(pattern->parts[PART_NAME], offer->names[PART_NAME]) &&
           matches_module(pattern, offer) &&
           (!function || stem_matches(glob, function, '(') || !g_strcmp0(glob, offer->symbol));
}

static bool any_matches(const struct d_probes *probes, const struct offer *offer)
{
    for (guint i = 0; i < probes->patterns->len; i++)
        if (matches(pattern_at(probes, i), offer))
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
static const struct d_probe *obtain_probe(struct d_probes *probes, const struct offer *offer,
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
static uint32_t build_site(struct d_probes *probes, const struct offer *offer, GByteArray *bytes,
                           size_t offset)
{
    static const uint8_t padding[8];
    if (!any_matches(probes, offer))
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
        struct pattern *pattern = pattern_at(probes, i);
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

static uint32_t enable_in_image(struct d_probes *probes, struct d_image *image,
                                const struct offer *offer)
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
    struct offer offer = {.names = {provider, "", "", name}, .id = id, .period_ns = period_ns};
    return build_site(probes, &offer, probes->catalog, 0);
}

static bool refuse_pattern(const struct d_probes *probes, const struct pattern *pattern,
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
static bool enable_periodic(struct d_probes *probes, const struct pattern *pattern, GError **error)
{
    const char *name = pattern->parts[PART_NAME];
    bool is_tick = g_str_has_prefix(name, "tick-");
    if (pattern->matched || (!is_tick && !g_str_has_prefix(name, "profile-")))
        return true;
    uint64_t period = d_parse_period(strchr(name, '-') + 1);
    if (period < SHORTEST_PERIOD_NS ||
        !matches(pattern, &(struct offer){.names = {"profile", "", "", name}}))
        return true;

    uint32_t site = enable_fixed(probes, "profile", name, 0, period);
    if (is_tick) {
        g_array_append_vals(probes->timers, &(struct d_timer){site, 0}, 1);
        return true;
    }
    for (int i = 0; i < SCRIPT_PROFILE_LIMIT; i++) {
        if (!probes->profiles[i]) {
            probes->profiles[i] = site;
            return true;
        }
    }
    return refuse_pattern(probes, pattern, "there can be only 8 profile probes", error);
}

static bool check_provider(const struct d_probes *probes, struct pattern *pattern, GError **error)
{
    char *const *parts = pattern->parts;
    if (!g_strv_contains(kernel_providers, parts[PART_PROVIDER]))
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
        g_free(((struct pattern *)pointer)->parts[i]);
}

struct d_probes *d_probes_new(struct d_program *program, GError **error)
{
    struct d_probes *probes = g_new(struct d_probes, 1);
    *probes = (struct d_probes){
        .program = program,
        .patterns = g_array_new(false, true, sizeof(struct pattern)),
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
        struct pattern *pattern = pattern_at(probes, i);
        pattern->description = program->descriptions->pdata[i];
        for (int part = 0; part < PART_COUNT; part++)
            pattern->parts[part] = g_strdup(pattern->description->parts[part]);
    }
    probes->begin = enable_fixed(probes, "dtrace", "BEGIN", BEGIN_ID, 0);
    probes->end = enable_fixed(probes, "dtrace", "END", END_ID, 0);
    probes->error = enable_fixed(probes, "dtrace", "ERROR", ERROR_ID, 0);
    d_program_head(program)->error_site = probes->error;

    for (guint i = 0; i < probes->patterns->len; i++) {
        if (!check_provider(probes, pattern_at(probes, i), error) ||
            !enable_periodic(probes, pattern_at(probes, i), error)) {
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
        char **parts = pattern_at(probes, i)->parts;
        for (int part = 0; part < PART_COUNT; part++) {
            GString *text = g_string_new(parts[part]);
            g_string_replace(text, "$target", digits, 0);
            g_free(parts[part]);
            parts[part] = g_string_free(text, false);
        }
    }
}

static char *provider_in(const struct d_image *image, const char *provider)
{
    return g_strdup_printf("%s%d", provider, image->origin.pid);
}

/* Any program may load a runtime later, so the probes of all are enabled. */
void d_probes_add_image(struct d_probes *probes, struct d_image *image)
{
    if (probes->catalog->len)
        memcpy(image->region + d_program_head(probes->program)->catalog, probes->catalog->data,
               probes->catalog->len);
    image->catalog_size = probes->catalog->len;
    memcpy(image->state->profile_sites, probes->profiles, sizeof probes->profiles);

    const char *running = !g_strcmp0(image->runtime, "java") ? "hotspot" : image->runtime;
    for (size_t i = 0; probes->target && i < SCRIPT_PROBE_COUNT; i++) {
        const char *name = runtime_probes[i].provider;
        g_autofree char *provider = provider_in(image, name);
        struct offer offer = {
            .names = {provider, g_str_equal(name, "hotspot") ? "libjvm.so" : name, "",
                      runtime_probes[i].name},
            .is_tentative = g_strcmp0(running, name) != 0,
        };
        if (!offer.is_tentative || (!running && probes->program->options.zdefs))
            image->state->runtime_sites[i] = enable_in_image(probes, image, &offer);
    }
}

static bool is_runtime_probe(const struct usdt_note *note)
{
    for (size_t i = 0; i < SCRIPT_PROBE_COUNT; i++)
        if (g_str_equal(runtime_probes[i].provider, note->provider) &&
            g_str_equal(runtime_probes[i].name, note->name))
            return true;
    return false;
}

static struct offer module_offer(const char *provider, const struct client_module *module)
{
    return (struct offer){.names = {provider, basename(binary_name(module->binary))},
                          .is_executable = module->is_executable};
}

static struct symbol_table *read_symbols(const struct client_module *module)
{
    return symbol_table_read(module->binary, 0, UINT64_MAX);
}

void d_probes_add_notes(struct d_probes *probes, struct d_image *image,
                        const struct client_module *module, GArray *placed)
{
    g_autoptr(GArray) notes = usdt_read_notes(module->binary);
    struct symbol_table *symbols = NULL;
    for (guint i = 0; i < notes->len; i++) {
        const struct usdt_note *note = &g_array_index(notes, struct usdt_note, i);
        g_autofree char *provider = provider_in(image, note->provider);
        struct offer offer = module_offer(provider, module);
        offer.names[PART_NAME] = note->name;
        if (is_runtime_probe(note) || !any_matches(probes, &offer))
            continue;

        struct script_operand operands[SCRIPT_ARGUMENT_LIMIT];
        symbols = symbols ? symbols : read_symbols(module);
        int count = usdt_parse_operands(note, symbols, module->bias, operands);
        if (count < 0)
            d_notice("the arguments of %s:::%s read as 0: cannot decode '%s'", provider, note->name,
                     note->arguments);
        g_autofree char *function = usdt_function_name(note, symbols);
        offer.names[PART_FUNCTION] = function;
        offer.address = module->bias + note->address;
        offer.operands = operands;
        offer.operand_count = MAX(count, 0);
        struct client_probe probe = {note->address, note->semaphore,
                                     enable_in_image(probes, image, &offer)};
        if (probe.argument)
            g_array_append_val(placed, probe);
    }
    symbol_table_free(symbols);
}

/* A runtime's stacks come from its adapter. A native program's come from probes on every function.
 */
static bool needs_every_function(const struct d_probes *probes, const struct d_image *image)
{
    return d_program_head(probes->program)->wants_stacks && !image->runtime;
}

static bool names_module(const struct d_probes *probes, const struct d_image *image,
                         const struct client_module *module)
{
    g_autofree char *provider = provider_in(image, "pid");
    struct offer offer = module_offer(provider, module);
    offer.needs_exact_provider = true;
    for (guint i = 0; i < probes->patterns->len; i++)
        if (matches_module(pattern_at(probes, i), &offer))
            return true;
    return false;
}

/* By address, the descriptions that give a function's symbol in full, which may be an alias. */
static GHashTable *find_aliases(const struct d_probes *probes, const struct client_module *module)
{
    GHashTable *aliases = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < probes->patterns->len; i++) {
        char *name = pattern_at(probes, i)->parts[PART_FUNCTION];
        if (*name && !strpbrk(name, "*?["))
            g_hash_table_add(wanted, name);
    }
    struct symbol_table *table = g_hash_table_size(wanted) ? read_symbols(module) : NULL;
    for (guint i = 0; table && i < table->symbols->len; i++) {
        const struct symbol *symbol = &g_array_index(table->symbols, struct symbol, i);
        char *name = g_hash_table_lookup(wanted, symbol->name);
        if (name)
            g_hash_table_insert(aliases, (void *)symbol->address, name);
    }
    symbol_table_free(table);
    return aliases;
}

static bool enable_function(struct d_probes *probes, struct d_image *image, struct offer *offer,
                            uint64_t serial, const char *refusal)
{
    struct script_function_sites *map =
        (void *)(image->region + d_program_head(probes->program)->functions);
    offer->names[PART_NAME] = "entry";
    bool at_entry = any_matches(probes, offer);
    offer->names[PART_NAME] = "return";
    if (!at_entry && !any_matches(probes, offer))
        return false;

    if (serial >= SCRIPT_FUNCTION_LIMIT)
        refusal = "the program has too many functions";
    if (refusal) {
        if (offer->symbol || !probes->program->options.quiet)
            d_notice("cannot probe %s`%s: %s", offer->names[PART_MODULE],
                     offer->names[PART_FUNCTION], refusal);
        return false;
    }
    offer->names[PART_NAME] = "entry";
    map[serial].entry = enable_in_image(probes, image, offer);
    offer->names[PART_NAME] = "return";
    map[serial].leave = enable_in_image(probes, image, offer);
    return true;
}

void d_probes_add_functions(struct d_probes *probes, struct d_image *image,
                            const struct client_module *module, uint8_t *uses)
{
    bool is_named = names_module(probes, image, module);
    g_autofree char *provider = provider_in(image, "pid");
    g_autoptr(GHashTable) aliases = is_named ? find_aliases(probes, module) : NULL;
    struct offer offer = module_offer(provider, module);
    offer.needs_exact_provider = true;

    for (size_t i = 0; i < plan_function_count(module->plan); i++) {
        struct plan_function function = plan_function(module->plan, i);
        const char *refusal = function.refusal ? function.refusal : plan_refusal(module->plan);
        if (function.flags & PLAN_NOT_CALLED)
            continue;
        bool is_used = needs_every_function(probes, image) && !refusal;
        if (is_named) {
            g_autofree char *name = plan_function_name(module->plan, i);
            offer.names[PART_FUNCTION] = name;
            offer.symbol = g_hash_table_lookup(aliases, (void *)function.address);
            offer.address = module->bias + function.address;
            is_used |= enable_function(probes, image, &offer, module->first_function + i, refusal);
        }
        uses[i] = is_used ? PLAN_MEASURED : PLAN_UNUSED;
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

bool d_probes_all_matched(const struct d_probes *probes, GError **error)
{
    for (guint i = 0; i < probes->patterns->len && !probes->program->options.zdefs; i++) {
        const struct pattern *pattern = pattern_at(probes, i);
        const char *provider = pattern->parts[PART_PROVIDER];
        bool needs_process =
            !probes->target && (g_str_has_suffix(provider, "*") || g_str_has_suffix(provider, "0"));
        if (!pattern->matched)
            return refuse_pattern(probes, pattern,
                                  needs_process ? "give a process with -c or -p" : NULL, error);
    }
    return true;
}

size_t d_probes_matched(const struct d_probes *probes, const struct d_source *source)
{
    size_t count = 0;
    for (guint i = 0; i < probes->patterns->len; i++)
        if (pattern_at(probes, i)->description->source == source)
            count += pattern_at(probes, i)->matched;
    return count;
}

pid_t d_probes_named_process(const struct d_probes *probes)
{
    for (guint i = 0; i < probes->patterns->len; i++) {
        const struct pattern *pattern = pattern_at(probes, i);
        pid_t pid = pid_at_end(pattern->parts[PART_PROVIDER]);
        if (pid && !pattern->is_skipped)
            return pid;
    }
    return 0;
}
