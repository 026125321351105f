/* The providers that a program defines with <sys/sdt.h>, which leaves a note for each probe. */
#include "symbols/usdt.h"
#include "d/providers/notice.h"
#include "d/providers/provider.h"

/* A runtime that was built with DTrace support has notes for probes that its adapter fires too. */
static bool is_fired_by_adapter(const struct usdt_note *note)
{
#define RUNTIME_PROBE(identifier, provider, name, arguments) provider ":" name,
    static const char *const names[] = {SCRIPT_PROBES(RUNTIME_PROBE) NULL};
    g_autofree char *name = g_strconcat(note->provider, ":", note->name, NULL);
    return g_strv_contains(names, name);
}

struct loaded_symbols {
    const struct symbol_table *table;
    uint64_t bias;
};

static bool find_symbol(const char *name, const void *self, uint64_t *address)
{
    const struct loaded_symbols *loaded = self;
    for (guint i = 0; i < loaded->table->symbols->len; i++) {
        const struct symbol *symbol = &g_array_index(loaded->table->symbols, struct symbol, i);
        if (g_str_equal(symbol->name, name)) {
            *address = loaded->bias + symbol->address;
            return true;
        }
    }
    return false;
}

/*
 * Each of the note's arguments is SIZE@OPERAND, with a negative size for a signed value. Returns
 * how many there are, or -1 if one cannot be decoded.
 */
static int parse_operands(const struct usdt_note *note, struct loaded_symbols symbols,
                          struct d_operand operands[SCRIPT_ARGUMENT_LIMIT])
{
    g_auto(GStrv) words = g_strsplit(note->arguments, " ", 0);
    int count = 0;
    for (char **word = words; *word && count < SCRIPT_ARGUMENT_LIMIT; word++) {
        if (!**word)
            continue;
        char *at = strchr(*word, '@');
        int64_t size = at ? g_ascii_strtoll(*word, NULL, 10) : 8;
        operands[count].size = size;
        if (!size || size < -8 || size > 8 ||
            !d_operand_parse(at ? at + 1 : *word, find_symbol, &symbols, &operands[count++]))
            return -1;
    }
    return count;
}

static void choose_instructions(struct d_probes *probes, struct d_exec *exec,
                                const struct client_module *module, GArray *placed)
{
    g_autoptr(GArray) notes = usdt_read_notes(module->binary);
    struct symbol_table *symbols = NULL;
    for (guint i = 0; i < notes->len; i++) {
        const struct usdt_note *note = &g_array_index(notes, struct usdt_note, i);
        g_autofree char *provider = d_provider_name(note->provider, exec);
        struct d_candidate candidate = {.names = {provider, basename(binary_name(module->binary))},
                                        .is_executable = module->is_executable};
        candidate.names[PART_NAME] = note->name;
        if (is_fired_by_adapter(note) || !d_candidate_is_wanted(probes, &candidate))
            continue;

        struct d_operand operands[SCRIPT_ARGUMENT_LIMIT];
        symbols = symbols ? symbols : symbol_table_read(module->binary, 0, UINT64_MAX);
        int count = parse_operands(note, (struct loaded_symbols){symbols, module->bias}, operands);
        if (count < 0)
            d_notice("the arguments of %s:::%s read as 0: cannot decode '%s'", provider, note->name,
                     note->arguments);
        g_autofree char *function = usdt_function_name(note, symbols);
        candidate.names[PART_FUNCTION] = function;
        candidate.operands = operands;
        candidate.operand_count = MAX(count, 0);
        d_enable_instruction(
            probes, exec, module, &candidate,
            (struct client_probe){.address = note->address, .semaphore = note->semaphore}, placed);
    }
    symbol_table_free(symbols);
}

const struct d_provider d_usdt_provider = {.choose_instructions = choose_instructions};
