/* See arch/guest.h. The thread's record is at the %gs base, which Linux programs leave alone. */
#pragma once

#include <asm/prctl.h>
#include <linux/audit.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>

#define GUEST_AUDIT_ARCH        AUDIT_ARCH_X86_64
#define GUEST_SET_THREAD_CALL   SYS_arch_prctl
#define GUEST_SET_THREAD_OPTION ARCH_SET_GS

static inline long guest_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline uint64_t guest_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

static inline __attribute__((always_inline)) uint64_t guest_thread_word(uint64_t offset)
{
    uint64_t word;
    __asm__ volatile("mov %%gs:%c1, %0" : "=r"(word) : "i"(offset));
    return word;
}

/* `directly` is whether the kernel lets a program write the register itself. */
static inline void guest_set_thread(const void *record, bool directly)
{
    if (directly)
        __asm__ volatile("wrgsbase %0" : : "r"(record) : "memory");
    else
        guest_system_call(GUEST_SET_THREAD_CALL, GUEST_SET_THREAD_OPTION, (long)record, 0, 0, 0, 0);
}

/* What HOOK_EVENT saves, lowest address first. The program goes on with any change made here. */
struct registers {
    uint64_t rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15;
    uint64_t flags;
    uint64_t sp;
    uint64_t event;
    uint64_t argument;
};

/* What a stack is unwound from. Each register is at its number in DWARF. */
struct dwarf_registers {
    uint64_t rax, rdx, rcx, rbx, rsi, rdi, rbp, sp, r8, r9, r10, r11, r12, r13, r14, r15, pc;
};

/* The flags, 15 registers, the program counter and the red zone: see cpu_fill_resume_frame. */
enum {
    RESUME_FRAME_WORDS = 17 + 16
};

/* Returns whether the thread will go on with a system call, and if so gives its registers. */
static inline bool registers_of_restarted_syscall(const uint64_t resume_frame[RESUME_FRAME_WORDS],
                                                  struct registers *registers)
{
    const uint8_t *code = (const uint8_t *)resume_frame[16];
    *registers = (struct registers){.rax = resume_frame[1],
                                    .rdx = resume_frame[3],
                                    .rsi = resume_frame[6],
                                    .rdi = resume_frame[7],
                                    .sp = (uint64_t)(resume_frame + RESUME_FRAME_WORDS)};
    return code[0] == 0x0f && code[1] == 0x05;
}

/* How many of a function's arguments are in registers. */
enum {
    REGISTERS_ARGUMENT_COUNT = 6
};

/* The program's stack pointer at the hook. */
static inline uint64_t registers_sp(const struct registers *registers)
{
    return registers->sp;
}

/* At a function's first instruction, or at its return. */
static inline uint64_t registers_return_address(const struct registers *registers)
{
    return *(const uint64_t *)registers_sp(registers);
}

static inline uint64_t *registers_argument(const struct registers *registers, unsigned index)
{
    struct registers *r = (struct registers *)registers;
    uint64_t *const places[] = {&r->rdi, &r->rsi, &r->rdx, &r->rcx, &r->r8, &r->r9};
    return places[index];
}

/* A result has up to two words. */
static inline uint64_t registers_result(const struct registers *registers, unsigned index)
{
    return index ? registers->rdx : registers->rax;
}

static inline uint32_t registers_syscall_number(const struct registers *registers)
{
    return (uint32_t)registers->rax;
}

static inline uint64_t *registers_syscall_argument(const struct registers *registers,
                                                   unsigned index)
{
    return index == 3 ? (uint64_t *)&registers->r10 : registers_argument(registers, index);
}

static inline int64_t registers_syscall_result(const struct registers *registers)
{
    return (int64_t)registers->rax;
}

static inline void registers_set_syscall_result(struct registers *registers, int64_t result)
{
    registers->rax = (uint64_t)result;
}

/* Whether the system call would turn on a shadow stack, which is ARCH_SHSTK_ENABLE. */
static inline bool registers_enable_shadow_stack(const struct registers *registers)
{
    return (uint32_t)registers->rax == SYS_arch_prctl && (uint32_t)registers->rdi == 0x5001;
}

static inline uint64_t *registers_spare(struct registers *registers)
{
    return &registers->r9;
}
