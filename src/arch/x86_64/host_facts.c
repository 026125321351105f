#include <asm/hwcap2.h>
#include <sys/auxv.h>
#include <x86intrin.h>

#include "arch/host.h"

const struct host_facts host = {
    .highest_address = 0x7ffffffff000,
    .jump_reach = 0x7fff0000,
    .dwarf_sp = 7,
    .clock_source = "tsc",
    .vdso_clock = "__vdso_clock_gettime",
    .cpuinfo_model = "model name",
};

uint64_t host_ticks(void)
{
    return __rdtsc();
}

bool host_can_set_thread_record(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
}

uint64_t host_return_slot(uint64_t caller_sp)
{
    return caller_sp - sizeof(uint64_t);
}
