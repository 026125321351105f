#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "arch/cpu.h"

/* The kernel's private errors, from include/linux/errno.h. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR,
    ERESTARTNOHAND,
    ERESTART_RESTARTBLOCK = 516
};

enum {
    CODE_SEGMENT_64 = 0x33,
    SAVED_WORDS = 17,
    RED_ZONE_BYTES = 128
};

const size_t cpu_resume_frame_bytes = SAVED_WORDS * sizeof(uint64_t) + RED_ZONE_BYTES;

bool cpu_load(pid_t tid, cpu_registers_t *registers)
{
    return ptrace(PTRACE_GETREGS, tid, 0, registers) == 0;
}

bool cpu_store(pid_t tid, const cpu_registers_t *registers)
{
    return ptrace(PTRACE_SETREGS, tid, 0, registers) == 0;
}

bool cpu_is_64_bit(const cpu_registers_t *registers)
{
    return registers->cs == CODE_SEGMENT_64;
}

uint64_t cpu_pc(const cpu_registers_t *registers)
{
    return registers->rip;
}

void cpu_set_pc(cpu_registers_t *registers, uint64_t pc)
{
    registers->rip = pc;
}

uint64_t cpu_sp(const cpu_registers_t *registers)
{
    return registers->rsp;
}

void cpu_set_sp(cpu_registers_t *registers, uint64_t sp)
{
    registers->rsp = sp;
}

uint64_t cpu_thread_record(const cpu_registers_t *registers)
{
    return registers->gs_base;
}

void cpu_set_thread_record(cpu_registers_t *registers, uint64_t address)
{
    registers->gs_base = address;
}

uint64_t cpu_spare(const cpu_registers_t *registers)
{
    return registers->r9;
}

uint64_t cpu_syscall_number(const cpu_registers_t *registers)
{
    return registers->rax;
}

void cpu_set_syscall_number(cpu_registers_t *registers, uint64_t number)
{
    registers->rax = number;
}

uint64_t cpu_entered_syscall(const cpu_registers_t *registers)
{
    return registers->orig_rax;
}

int64_t cpu_syscall_result(const cpu_registers_t *registers)
{
    return (int64_t)registers->rax;
}

void cpu_set_syscall(cpu_registers_t *registers, const uint64_t words[7])
{
    registers->rax = words[0];
    registers->rdi = words[1];
    registers->rsi = words[2];
    registers->rdx = words[3];
    registers->r10 = words[4];
    registers->r8 = words[5];
    registers->r9 = words[6];
}

/* Stopping a thread interrupts its system call, and the kernel restarts only some of them. */
void cpu_restart_syscall(cpu_registers_t *registers)
{
    int64_t error = -(int64_t)registers->rax;
    if ((int64_t)registers->orig_rax >= 0 &&
        ((error >= ERESTARTSYS && error <= ERESTARTNOHAND) || error == ERESTART_RESTARTBLOCK ||
         (error == EINTR && registers->orig_rax != SYS_close))) {
        registers->rax = error == ERESTART_RESTARTBLOCK ? SYS_restart_syscall : registers->orig_rax;
        registers->rip -= cpu_syscall_bytes;
    }
    registers->orig_rax = UINT64_MAX;
}

/* The order is that in which the gadget and the agent's start pop them. */
size_t cpu_fill_resume_frame(const cpu_registers_t *registers, void *frame)
{
    const cpu_registers_t *r = registers;
    const uint64_t saved[SAVED_WORDS] = {r->eflags, r->rax, r->rcx, r->rdx, r->rbx, r->rbp,
                                         r->rsi,    r->rdi, r->r8,  r->r9,  r->r10, r->r11,
                                         r->r12,    r->r13, r->r14, r->r15, r->rip};
    memcpy(frame, saved, sizeof saved);
    return sizeof saved;
}
