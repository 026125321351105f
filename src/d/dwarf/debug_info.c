#include "d/dwarf/debug_info.h"

#include <dwarf.h>

#include "symbols/instance.h"
#include "symbols/lines_dwarf.h"
#include "symbols/symbol_table.h"

enum {
    MAX_NESTING = 500
};

struct d_debug_info {
    struct lines_dwarf *source;
    struct binary *binary;
    Dwarf_CFI *frames;     /* from .eh_frame, once they are needed */
    GHashTable *functions; /* struct d_instance, by address */
    GArray *inlined;
    GHashTable *names; /* demangled, by the address of the mangled name */
};

bool d_die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute found;
    return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), target);
}

uint64_t d_die_member_offset(Dwarf_Die *die)
{
    Dwarf_Attribute found;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(die, DW_AT_data_member_location, &found))
        return 0;
    return !dwarf_getlocation(&found, &operations, &count) && count == 1 &&
                   operations->atom == DW_OP_plus_uconst
               ? operations->number
               : UINT32_MAX;
}

static const char *name_of(struct d_debug_info *info, Dwarf_Die *die)
{
    Dwarf_Attribute found;
    const char *mangled = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &found));
    /* In C this attribute is an alias that the assembler was given, and not the function's name. */
    if (!mangled || !(g_str_has_prefix(mangled, "_Z") || g_str_has_prefix(mangled, "_R")))
        return dwarf_diename(die);
    char *name = g_hash_table_lookup(info->names, mangled);
    if (!name)
        g_hash_table_insert(info->names, (char *)mangled, name = symbol_demangle(mangled));
    return name;
}

/* `host` is NULL outside any function that has code. The linker puts discarded code at 0. */
static void read_children(struct d_debug_info *info, Dwarf_Die *parent, const Dwarf_Die *host,
                          int depth)
{
    Dwarf_Die child;
    FOR_EACH_CHILD(child, parent)
    {
        int tag = dwarf_tag(&child);
        const Dwarf_Die *inner_host = host;
        struct d_instance instance = {.die = child, .host = child};
        if (tag == DW_TAG_subprogram) {
            instance.address = instance_entry(&child);
            inner_host = instance.address ? &child : NULL;
            if (instance.address)
                g_hash_table_insert(info->functions, (void *)instance.address,
                                    g_memdup2(&instance, sizeof instance));
        } else if (tag == DW_TAG_inlined_subroutine && host && !instance_is_own_part(&child)) {
            instance =
                (struct d_instance){instance_entry(&child), child, *host, name_of(info, &child)};
            if (instance.address && instance.name)
                g_array_append_val(info->inlined, instance);
        }
        if (depth < MAX_NESTING && tag != DW_TAG_enumeration_type && tag != DW_TAG_call_site)
            read_children(info, &child, inner_host, depth + 1);
    }
}

struct d_debug_info *d_debug_info_open(struct binary *binary)
{
    struct lines_dwarf *source = lines_dwarf_open(binary, NULL);
    if (!source)
        return NULL;
    struct d_debug_info *info = g_new(struct d_debug_info, 1);
    *info = (struct d_debug_info){
        .source = source,
        .binary = binary,
        .functions = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .inlined = g_array_new(false, false, sizeof(struct d_instance)),
        .names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    Dwarf_Die unit, split;
    uint8_t type;
    for (Dwarf_CU *it = NULL; !dwarf_get_units(source->dwarf, it, &it, NULL, &type, &unit, &split);)
        if (type == DW_UT_compile || (type == DW_UT_skeleton && split.addr))
            read_children(info, type == DW_UT_compile ? &unit : &split, NULL, 0);
    return info;
}

void d_debug_info_close(struct d_debug_info *info)
{
    g_clear_pointer(&info->frames, dwarf_cfi_end);
    g_hash_table_unref(info->functions);
    g_array_unref(info->inlined);
    g_hash_table_unref(info->names);
    lines_dwarf_close(info->source);
    g_free(info);
}

const struct d_instance *d_debug_info_function(const struct d_debug_info *info, uint64_t address)
{
    return g_hash_table_lookup(info->functions, (void *)address);
}

const GArray *d_debug_info_inlined(const struct d_debug_info *info)
{
    return info->inlined;
}

/* Padding before a loop runs once however often the loop does. It has no source line. */
void d_instance_skip_padding(struct d_instance *instance)
{
    Dwarf_Die unit;
    Dwarf_Lines *rows;
    size_t count;
    if (dwarf_hasattr(&instance->die, DW_AT_entry_pc) ||
        !dwarf_diecu(&instance->die, &unit, NULL, NULL) || dwarf_getsrclines(&unit, &rows, &count))
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        Dwarf_Addr address;
        int line;
        if (dwarf_lineaddr(row, &address) || address < instance->address ||
            dwarf_lineno(row, &line) || !line)
            continue;
        if (dwarf_haspc(&instance->die, address) > 0)
            instance->address = address;
        return;
    }
}

Dwarf_Frame *d_debug_info_frame(struct d_debug_info *info, uint64_t address)
{
    Dwarf_Frame *frame;
    if (!info->frames)
        info->frames = dwarf_getcfi_elf(binary_elf(info->binary));
    return dwarf_cfi_addrframe(info->frames, address, &frame) ? NULL : frame;
}

static bool find_origin(Dwarf_Die *die, Dwarf_Die *origin)
{
    Dwarf_Attribute found;
    return dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &found), origin);
}

/* With link-time optimization it takes more than one step. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Die origin;
    for (int steps = 0; steps < 8 && find_origin(&die, &origin); steps++)
        die = origin;
    return die;
}

/* A C++ parameter pack holds its parameters one level down. */
static unsigned list_parameters(Dwarf_Die function, Dwarf_Die *parameters, unsigned count)
{
    Dwarf_Die child;
    FOR_EACH_CHILD(child, &function)
    {
        if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack &&
            dwarf_tag(&function) != dwarf_tag(&child))
            count = list_parameters(child, parameters, count);
        else if (dwarf_tag(&child) == DW_TAG_formal_parameter && count < SCRIPT_ARGUMENT_LIMIT)
            parameters[count++] = child;
    }
    return count;
}

unsigned d_instance_parameters(const struct d_instance *instance,
                               Dwarf_Die parameters[SCRIPT_ARGUMENT_LIMIT])
{
    Dwarf_Die own[SCRIPT_ARGUMENT_LIMIT];
    unsigned own_count = list_parameters(instance->die, own, 0);
    unsigned count = list_parameters(declaration_of(instance->die), parameters, 0);
    for (unsigned i = 0; i < own_count; i++) {
        const void *declaration = declaration_of(own[i]).addr;
        for (unsigned k = 0; k < count; k++)
            if (parameters[k].addr == declaration)
                parameters[k] = own[i];
    }
    return count;
}
