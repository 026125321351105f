#include <string.h>

#include "arch/interrupted.h"

enum {
    ERESTARTNOHAND = 514, /* from the kernel's include/linux/errno.h */
    RED_ZONE_BYTES = 128,
    FRAME_BYTES = CPU_FINISHER_FRAME_WORDS * sizeof(uint64_t) + RED_ZONE_BYTES
};

/* In the order in which the finisher pops them. */
#define SAVED(r)                                                                                   \
    {                                                                                              \
        &(r)->eflags, &(r)->rbx, &(r)->rdx, &(r)->rsi, &(r)->r8, &(r)->r9, &(r)->r10, &(r)->r12,   \
            &(r)->r13, &(r)->r14, &(r)->rip                                                        \
    }

bool cpu_is_in_syscall(const cpu_registers_t *registers)
{
    return (int64_t)registers->orig_rax >= 0;
}

bool cpu_interrupted_syscall(const cpu_registers_t *registers, uint64_t words[7])
{
    const cpu_registers_t *r = registers;
    const uint64_t found[7] = {r->orig_rax, r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9};
    memcpy(words, found, sizeof found);
    /* %rcx differs after `int $0x80`, and once the kernel has set up a signal handler's frame. */
    return cpu_is_64_bit(r) && cpu_is_in_syscall(r) && r->rcx == r->rip;
}

void cpu_retry_unless_handled(cpu_registers_t *registers)
{
    registers->rax = (uint64_t)-ERESTARTNOHAND;
}

void cpu_enter_finisher(cpu_registers_t *registers, uint64_t frame[CPU_FINISHER_FRAME_WORDS])
{
    const unsigned long long *saved[] = SAVED(registers);
    for (size_t i = 0; i < CPU_FINISHER_FRAME_WORDS; i++)
        frame[i] = *saved[i];
    registers->rsp -= FRAME_BYTES;
}

void cpu_leave_finisher(cpu_registers_t *registers, const uint64_t frame[CPU_FINISHER_FRAME_WORDS])
{
    unsigned long long *saved[] = SAVED(registers);
    for (size_t i = 0; i < CPU_FINISHER_FRAME_WORDS; i++)
        *saved[i] = frame[i];
    registers->rsp += FRAME_BYTES;
}

bool cpu_may_be_in_finisher(const cpu_registers_t *registers)
{
    return cpu_is_in_syscall(registers) && registers->r12 == registers->orig_rax;
}

void cpu_get_remainder(const cpu_registers_t *registers, struct remainder *remainder)
{
    *remainder = (struct remainder){
        .done = registers->rbx, .iov = registers->r13, .iov_end = registers->r14};
    cpu_interrupted_syscall(registers, remainder->words);
}

void cpu_set_remainder(cpu_registers_t *registers, const struct remainder *remainder,
                       uint64_t finisher)
{
    cpu_set_syscall(registers, remainder->words);
    registers->r12 = remainder->words[0];
    registers->rbx = remainder->done;
    registers->r13 = remainder->iov;
    registers->r14 = remainder->iov_end;
    registers->rip = finisher;
    registers->orig_rax = UINT64_MAX;
}
