#include <asm/perf_regs.h>

#include "arch/frame_registers.h"

enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R12 = R8 + 4,
    RIP = R8 + 8,
    ALL = (1 << FRAME_REGISTER_COUNT) - 1
};

const unsigned register_fp = RBP, register_sp = RSP, register_pc = RIP;
const uint32_t registers_preserved = 1 << RBX | 1 << RBP | 0xf << R12;

const uint64_t frame_perf_pc_mask = 1 << PERF_REG_X86_IP;
const uint64_t frame_perf_mask = ((2 << PERF_REG_X86_IP) - 1) | 0xff << PERF_REG_X86_R8;

void frame_registers_from_ptrace(struct frame_registers *to, const cpu_registers_t *from)
{
    const cpu_registers_t *r = from;
    *to = (struct frame_registers){{r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
                                    r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
                                    r->rip},
                                   ALL};
}

void frame_registers_set_arguments(struct frame_registers *to, const uint64_t arguments[6])
{
    static const uint8_t numbers[] = {RDI, RSI, RDX, R10, R8, R9};
    for (size_t i = 0; i < sizeof numbers; i++) {
        to->values[numbers[i]] = arguments[i];
        to->known |= 1U << numbers[i];
    }
}

void frame_registers_from_perf(struct frame_registers *to, const uint64_t *from)
{
    static const uint8_t first[] = {RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP};
    for (unsigned i = 0; i < FRAME_REGISTER_COUNT; i++)
        to->values[i < sizeof first ? first[i] : R8 + i - sizeof first] = from[i];
    to->known = ALL;
}
