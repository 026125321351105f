#include "symbols/instance.h"

#include <dwarf.h>

/* Without DW_AT_entry_pc, code begins with the range that is listed first. */
uint64_t instance_entry(Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    if (!dwarf_entrypc(die, &start) || dwarf_ranges(die, 0, &base, &start, &end) > 0)
        return start;
    return 0;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : number;
}

/* Its call site is the function's own declaration. */
bool instance_is_own_part(Dwarf_Die *die)
{
    Dwarf_Word column = number_of(die, DW_AT_call_column);
    return column && column == number_of(die, DW_AT_decl_column) &&
           number_of(die, DW_AT_call_line) == number_of(die, DW_AT_decl_line);
}
