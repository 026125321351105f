/*
 * The registers of a thread that is stopped under ptrace, and the code that makes it run a system
 * call. This is the tool's side of the processor: each processor's folder implements it in its
 * host_* files.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

typedef struct user_regs_struct cpu_registers_t;

/* These set errno on failure. */
bool cpu_load(pid_t tid, cpu_registers_t *registers);
bool cpu_store(pid_t tid, const cpu_registers_t *registers);

bool cpu_is_64_bit(const cpu_registers_t *registers);
uint64_t cpu_pc(const cpu_registers_t *registers);
void cpu_set_pc(cpu_registers_t *registers, uint64_t pc);
uint64_t cpu_sp(const cpu_registers_t *registers);
void cpu_set_sp(cpu_registers_t *registers, uint64_t sp);
/* The register through which the agent finds the thread's record. */
uint64_t cpu_thread_record(const cpu_registers_t *registers);
void cpu_set_thread_record(cpu_registers_t *registers, uint64_t address);
/* The register in which the agent carries a pointer across a clone. */
uint64_t cpu_spare(const cpu_registers_t *registers);

/* The number of the system call that the thread would make now. */
uint64_t cpu_syscall_number(const cpu_registers_t *registers);
void cpu_set_syscall_number(cpu_registers_t *registers, uint64_t number);
/* At a system call stop, the number of the call that the thread is in, and its result. */
uint64_t cpu_entered_syscall(const cpu_registers_t *registers);
int64_t cpu_syscall_result(const cpu_registers_t *registers);
/* `words` is the number, then six arguments. */
void cpu_set_syscall(cpu_registers_t *registers, const uint64_t words[7]);
/* If the stop interrupted a system call, sets the registers so that the call is made again. */
void cpu_restart_syscall(cpu_registers_t *registers);

/*
 * A resume frame lies at the top of a thread's stack, and holds the state in which the thread goes
 * on. It ends with the part of the stack that the interrupted code may still be using.
 */
extern const size_t cpu_resume_frame_bytes;
/* Fills in a frame, and returns how many of its first bytes are to be copied to the stack. */
size_t cpu_fill_resume_frame(const cpu_registers_t *registers, void *frame);

/* The gadget makes a system call, and then returns through the resume frame at the stack pointer.
 */
extern const uint8_t cpu_gadget[];
extern const size_t cpu_gadget_bytes;
/* The gadget's first instruction is the one that makes a system call, and has this length. */
extern const size_t cpu_syscall_bytes;

enum {
    CPU_MAX_GADGET_BYTES = 128
};
