/* What the tool needs to know about the processor, and about Linux on it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct host_facts {
    uint64_t highest_address;  /* the end of a process's address space */
    uint64_t jump_reach;       /* the greatest distance between a patch and its stub */
    unsigned dwarf_sp;         /* the stack pointer's number in unwind tables */
    const char *clock_source;  /* the kernel's name for the counter that host_ticks reads */
    const char *vdso_clock;    /* the symbol of clock_gettime in the vDSO */
    const char *cpuinfo_model; /* the label of the processor's name in /proc/cpuinfo */
};

extern const struct host_facts host;

/* The cycle counter that the agent reads too. */
uint64_t host_ticks(void);
/* Whether a thread can set the register that points to its record without a system call. */
bool host_can_set_thread_record(void);
/* Where a function's return address is, given its caller's stack pointer. */
uint64_t host_return_slot(uint64_t caller_sp);
