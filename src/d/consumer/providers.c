/* The providers that a program has: its runtime, its USDT notes, and pid for its functions. */
#include <string.h>

#include "d/consumer/notice.h"
#include "d/consumer/offer.h"
#include "symbols/usdt.h"

static const struct {
    const char *provider, *name;
} runtime_probes[] = {
#define RUNTIME_PROBE(identifier, provider, name, arguments) {provider, name},
    SCRIPT_PROBES(RUNTIME_PROBE)
#undef RUNTIME_PROBE
};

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
        struct d_offer offer = {
            .names = {provider, g_str_equal(name, "hotspot") ? "libjvm.so" : name, "",
                      runtime_probes[i].name},
            .is_tentative = g_strcmp0(running, name) != 0,
        };
        if (!offer.is_tentative || (!running && probes->program->options.zdefs))
            image->state->runtime_sites[i] = d_offer_enable(probes, image, &offer);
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

static struct d_offer module_offer(const char *provider, const struct client_module *module)
{
    return (struct d_offer){.names = {provider, basename(binary_name(module->binary))},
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
        struct d_offer offer = module_offer(provider, module);
        offer.names[PART_NAME] = note->name;
        if (is_runtime_probe(note) || !d_offer_is_wanted(probes, &offer))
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
                                     d_offer_enable(probes, image, &offer)};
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
    struct d_offer offer = module_offer(provider, module);
    offer.needs_exact_provider = true;
    for (guint i = 0; i < probes->patterns->len; i++)
        if (d_pattern_matches_module(d_pattern_at(probes, i), &offer))
            return true;
    return false;
}

/* By address, the descriptions that give a function's symbol in full, which may be an alias. */
static GHashTable *find_aliases(const struct d_probes *probes, const struct client_module *module)
{
    GHashTable *aliases = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < probes->patterns->len; i++) {
        char *name = d_pattern_at(probes, i)->parts[PART_FUNCTION];
        if (*name && !strpbrk(name, "*?["))
            g_hash_table_add(wanted, name);
    }
    struct symbol_table *table = g_hash_table_size(wanted) ? read_symbols(module) : NULL;
    for (guint i = 0; table && i < table->symbols->len; i++) {
        const struct symbol *symbol = &g_array_index(table->symbols, struct symbol, i);
        char *name = g_hash_table_lookup(wanted, symbol->name);
        if (name && symbol->kind != SYMBOL_RESOLVER)
            g_hash_table_insert(aliases, (void *)symbol->address, name);
    }
    symbol_table_free(table);
    return aliases;
}

static bool enable_function(struct d_probes *probes, struct d_image *image, struct d_offer *offer,
                            uint64_t serial, const char *refusal)
{
    struct script_function_sites *map =
        (void *)(image->region + d_program_head(probes->program)->functions);
    offer->names[PART_NAME] = "entry";
    bool at_entry = d_offer_is_wanted(probes, offer);
    offer->names[PART_NAME] = "return";
    if (!at_entry && !d_offer_is_wanted(probes, offer))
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
    map[serial].entry = d_offer_enable(probes, image, offer);
    offer->names[PART_NAME] = "return";
    map[serial].leave = d_offer_enable(probes, image, offer);
    return true;
}

void d_probes_add_functions(struct d_probes *probes, struct d_image *image,
                            const struct client_module *module, uint8_t *uses)
{
    bool is_named = names_module(probes, image, module);
    g_autofree char *provider = provider_in(image, "pid");
    g_autoptr(GHashTable) aliases = is_named ? find_aliases(probes, module) : NULL;
    struct d_offer offer = module_offer(provider, module);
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
