/* The attributes of an entry in DWARF's tree. */
#pragma once

#include <elfutils/libdw.h>

/* The value of an attribute that is a number, or `fallback`. It may be inherited from the entry's
 * declaration or abstract origin. */
static inline uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t fallback)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? fallback
                                                                                 : number;
}
