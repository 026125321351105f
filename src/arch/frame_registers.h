/* The registers that a stack is unwound from, in the numbering of DWARF. */
#pragma once

#include "arch/cpu.h"

enum {
    FRAME_REGISTER_COUNT = 17
};

struct frame_registers {
    uint64_t values[FRAME_REGISTER_COUNT];
    uint32_t known; /* a bit for each value */
};

/* The numbers of the frame pointer, the stack pointer and the instruction pointer. */
extern const unsigned register_fp, register_sp, register_pc;
/* A bit for each register that a function must preserve for its caller. */
extern const uint32_t registers_preserved;

void frame_registers_from_ptrace(struct frame_registers *to, const cpu_registers_t *from);

/* Sets the six that hold the arguments of a system call, and leaves the others. */
void frame_registers_set_arguments(struct frame_registers *to, const uint64_t arguments[6]);

/* The values of perf_event_attr.sample_regs_user that ask for all of them, and for the pc alone. */
extern const uint64_t frame_perf_mask, frame_perf_pc_mask;
/* `from` has the FRAME_REGISTER_COUNT words that frame_perf_mask asked for. */
void frame_registers_from_perf(struct frame_registers *to, const uint64_t *from);
