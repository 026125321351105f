/* See arch/d_operands.h. */
#include "arch/d_operands.h"
#include "arch/guest.h"
#include "arch/x86_64/d_registers.h"

bool d_register_read(const struct registers *registers, uint64_t pc, uint64_t number,
                     uint64_t *value)
{
    if (number >= D_REGISTER_COUNT)
        return false;
    if (number == D_RIP)
        *value = pc;
    else if (!registers)
        *value = 0;
    else
        *value = number == D_RSP ? registers_sp(registers) : ((const uint64_t *)registers)[number];
    return true;
}

bool d_register_is_stack_pointer(unsigned number)
{
    return number == D_RSP;
}

/* The arguments lie above the return address. */
uint64_t d_stack_argument_address(const struct registers *registers, unsigned index)
{
    return registers_sp(registers) + sizeof(uint64_t) * (1 + index - REGISTERS_ARGUMENT_COUNT);
}
