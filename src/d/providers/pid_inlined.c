/*
 * The pid provider's entry probes on inlined functions. Each fires where a debugger would put its
 * breakpoint. There is no return probe: the compiler mixes an inlined function's instructions with
 * those around it, so it has no last one.
 */
#include "d/dwarf/locations.h"
#include "d/providers/notice.h"
#include "d/providers/pid_names.h"
#include "d/providers/provider.h"
#include "patch/disassemble.h"

static bool is_wanted(const struct d_probes *probes, struct d_candidate candidate, const char *name)
{
    candidate.names[PART_NAME] = name;
    return d_candidate_is_wanted(probes, &candidate);
}

/*
 * A script that has the return probe of a function expects one return for each entry. So if that
 * probe exists, the function's inlined copies are left out.
 */
static bool must_pair_up(struct d_probes *probes, const GArray *functions,
                         struct d_candidate candidate)
{
    candidate.names[PART_NAME] = "return";
    for (guint i = 0; i < probes->patterns->len; i++)
        if (d_pattern_matches(d_pattern_at(probes, i), &candidate))
            d_pattern_at(probes, i)->hint =
                "the function is inlined, so it has only an entry probe";

    candidate.accepts = d_pattern_names_function_probe;
    if (!d_candidate_is_wanted(probes, &candidate))
        return false;
    for (guint i = 0; i < functions->len; i++) {
        if (!g_str_equal(g_array_index(functions, struct d_function, i).name,
                         candidate.names[PART_FUNCTION]))
            continue;
        if (!probes->program->options.quiet)
            d_notice("%s`%s is also inlined. Those calls are left out, because they have no return "
                     "probe",
                     candidate.names[PART_MODULE], candidate.names[PART_FUNCTION]);
        return true;
    }
    return false;
}

static bool loops_to_start(const struct binary *binary, struct d_instance *instance)
{
    g_autoptr(GArray) references = g_array_new(false, false, sizeof(struct disassembly_reference));
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&instance->die, at, &base, &start, &end)) > 0;) {
        const uint8_t *code = start < end ? binary_bytes(binary, start, end - start) : NULL;
        if (code)
            disassemble_references(code, end - start, start, references);
    }
    for (guint i = 0; i < references->len; i++) {
        const struct disassembly_reference *it =
            &g_array_index(references, struct disassembly_reference, i);
        if (it->is_jump && it->target == instance->address)
            return true;
    }
    return false;
}

static void enable_instance(struct d_probes *probes, struct d_exec *exec,
                            const struct client_module *module, struct d_debug_info *info,
                            struct d_instance instance, struct d_candidate candidate,
                            GArray *placed)
{
    struct d_operand operands[SCRIPT_ARGUMENT_LIMIT];
    d_instance_skip_padding(&instance);
    candidate.names[PART_NAME] = "entry";
    candidate.operands = operands;
    candidate.operand_count = d_locate_parameters(info, &instance, module->bias, false, operands);
    if (d_candidate_is_wanted(probes, &candidate) && loops_to_start(module->binary, &instance))
        d_notice("%s`%s is inlined at 0x%" G_GINT64_MODIFIER
                 "x with a loop at its start, so there its entry may fire for each round",
                 candidate.names[PART_MODULE], instance.name, instance.address);
    d_enable_instruction(probes, exec, module, &candidate,
                         (struct client_probe){.address = instance.address}, placed);
}

static void choose_instructions(struct d_probes *probes, struct d_exec *exec,
                                const struct client_module *module, GArray *placed)
{
    g_autofree char *provider = d_provider_name("pid", exec);
    struct d_candidate candidate = d_pid_candidate(provider, binary_name(module->binary),
                                                   module->is_executable, d_pattern_names_inlined);
    g_autoptr(d_debug_info_t) info =
        d_pid_module_is_wanted(probes, &candidate) ? d_debug_info_open(module->binary) : NULL;
    if (!info)
        return;
    const GArray *inlined = d_debug_info_inlined(info);
    g_autoptr(GArray) functions = d_functions_read(module->binary);
    g_autoptr(GHashTable) decisions = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = 0; i < inlined->len; i++) {
        const struct d_instance *instance = &g_array_index(inlined, struct d_instance, i);
        void *is_chosen;
        candidate.names[PART_FUNCTION] = instance->name;
        if (!g_hash_table_lookup_extended(decisions, instance->name, NULL, &is_chosen)) {
            is_chosen = GINT_TO_POINTER(is_wanted(probes, candidate, NULL) &&
                                        !must_pair_up(probes, functions, candidate));
            g_hash_table_insert(decisions, (char *)instance->name, is_chosen);
        }
        if (is_chosen)
            enable_instance(probes, exec, module, info, *instance, candidate, placed);
    }
}

const struct d_provider d_pid_inlined_provider = {.choose_instructions = choose_instructions};
