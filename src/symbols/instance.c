#include "symbols/instance.h"

#include <dwarf.h>

#include "symbols/die.h"

/* Without DW_AT_entry_pc, code begins with the range that is listed first. */
uint64_t instance_entry(Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    if (!dwarf_entrypc(die, &start) || dwarf_ranges(die, 0, &base, &start, &end) > 0)
        return start;
    return 0;
}

/* Its call site is the function's own declaration. */
bool instance_is_own_part(Dwarf_Die *die)
{
    Dwarf_Word column = die_number(die, DW_AT_call_column, 0);
    return column && column == die_number(die, DW_AT_decl_column, 0) &&
           die_number(die, DW_AT_call_line, 0) == die_number(die, DW_AT_decl_line, 0);
}
