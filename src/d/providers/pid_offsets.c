/* The pid provider's probes at instructions: f:1c is at an offset in f, and -:401c at an address.
 */
#include <inttypes.h>

#include "d/providers/pid_names.h"
#include "d/providers/provider.h"
#include "patch/disassemble.h"

static void enable_at(struct d_probes *probes, struct d_exec *exec,
                      const struct client_module *module, struct d_candidate candidate,
                      uint64_t address, uint64_t shown, GArray *placed)
{
    char name[sizeof "ffffffffffffffff"];
    g_snprintf(name, sizeof name, "%" PRIx64, shown);
    candidate.names[PART_NAME] = name;
    d_enable_instruction(probes, exec, module, &candidate,
                         (struct client_probe){.address = address}, placed);
}

static bool wants_function(struct d_probes *probes, const struct d_candidate *candidate)
{
    bool is_wanted = false;
    for (guint i = 0; i < probes->patterns->len; i++) {
        struct d_pattern *pattern = d_pattern_at(probes, i);
        if (!d_pattern_matches(pattern, candidate))
            continue;
        pattern->hint = "an offset is in lower-case hexadecimal, without 0x, and must be where an "
                        "instruction of the function starts";
        is_wanted = true;
    }
    return is_wanted;
}

static void enable_offsets(struct d_probes *probes, struct d_exec *exec,
                           const struct client_module *module, struct d_candidate candidate,
                           GArray *placed)
{
    g_autoptr(GArray) functions = d_functions_read(module->binary);
    for (guint i = 0; i < functions->len; i++) {
        const struct d_function *function = &g_array_index(functions, struct d_function, i);
        const uint8_t *code = binary_bytes(module->binary, function->address, function->size);
        candidate.names[PART_FUNCTION] = function->name;
        candidate.symbol = function->is_alias ? candidate.symbol : NULL;
        if (d_probes_name_symbol(probes, function->symbol))
            candidate.symbol = function->symbol;
        bool has_more_names = i + 1 < functions->len && function[1].is_alias;
        if (has_more_names || !code || !wants_function(probes, &candidate))
            continue;
        struct disassembly instruction;
        for (uint64_t at = 0; at < function->size; at += instruction.size) {
            disassemble(code + at, function->size - at, function->address + at, &instruction);
            enable_at(probes, exec, module, candidate, function->address + at, at, placed);
        }
    }
}

static bool names_address(const struct d_pattern *pattern)
{
    return g_str_equal(pattern->parts[PART_FUNCTION], "-");
}

/* The address is the one in the file, as objdump shows it, since the other changes with each run.
 */
static void enable_addresses(struct d_probes *probes, struct d_exec *exec,
                             const struct client_module *module, struct d_candidate candidate,
                             GArray *placed)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    candidate.names[PART_FUNCTION] = "-";
    candidate.accepts = names_address;
    for (guint i = 0; i < probes->patterns->len; i++) {
        const struct d_pattern *pattern = d_pattern_at(probes, i);
        uint64_t address = g_ascii_strtoull(pattern->parts[PART_NAME], NULL, 16);
        if (d_pattern_matches(pattern, &candidate) && binary_bytes(module->binary, address, 1) &&
            g_hash_table_add(seen, (void *)address))
            enable_at(probes, exec, module, candidate, address, address, placed);
    }
}

/* As in DTrace, arg0 and the next ones are the registers in which a function gets its arguments. */
static void choose_instructions(struct d_probes *probes, struct d_exec *exec,
                                const struct client_module *module, GArray *placed)
{
    g_autofree char *provider = d_provider_name("pid", exec);
    struct d_candidate candidate = d_pid_candidate(provider, binary_name(module->binary),
                                                   module->is_executable, d_pattern_names_offsets);
    if (!d_pid_module_is_wanted(probes, &candidate))
        return;

    struct d_operand operands[SCRIPT_ARGUMENT_LIMIT];
    struct d_abi_value word = {.size = sizeof(uint64_t)};
    struct d_abi_call call = {0};
    d_abi_value_add_integer(&word, 0, word.size);
    while (candidate.operand_count < SCRIPT_ARGUMENT_LIMIT &&
           !(operands[candidate.operand_count] = d_abi_call_next(&call, &word)).in_memory)
        candidate.operand_count++;
    candidate.operands = operands;
    enable_offsets(probes, exec, module, candidate, placed);
    enable_addresses(probes, exec, module, candidate, placed);
}

const struct d_provider d_pid_offsets_provider = {.choose_instructions = choose_instructions};
