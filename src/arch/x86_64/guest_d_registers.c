/* See arch/d_operands.h. */
#include "arch/d_operands.h"
#include "arch/guest.h"
#include "arch/x86_64/d_registers.h"

/* The agent is built not to touch the vector registers, so they still hold the program's values. */
static uint64_t read_vector_register(unsigned index)
{
    uint64_t value = 0;
#define READ(n)                                                                                    \
    case n:                                                                                        \
        __asm__ volatile("movq %%xmm" #n ", %0" : "=r"(value));                                    \
        break
    switch (index) {
        READ(0);
        READ(1);
        READ(2);
        READ(3);
        READ(4);
        READ(5);
        READ(6);
        READ(7);
        READ(8);
        READ(9);
        READ(10);
        READ(11);
        READ(12);
        READ(13);
        READ(14);
        READ(15);
    default:
        break;
    }
    return value;
}

bool d_register_read(const struct registers *registers, uint64_t pc, uint64_t number,
                     uint64_t *value)
{
    if (number >= D_REGISTER_COUNT)
        return false;
    if (number == D_RIP)
        *value = pc;
    else if (!registers)
        *value = 0;
    else if (number >= D_XMM0)
        *value = read_vector_register(number - D_XMM0);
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
