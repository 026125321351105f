/*
 * The finisher of arch/interrupted.h. It is data here, and runs only where it is copied into a
 * program. All its state is in registers and on the stack, so one copy serves every thread.
 *
 *   %r12        the number of the system call, whose arguments are in their usual registers
 *   %rbx        what has been transferred
 *   %r13, %r14  the next struct iovec, and the end of them
 */
#include <sys/syscall.h>

    .section .rodata
    .globl cpu_finisher, cpu_finisher_bytes, cpu_finisher_return
    .globl cpu_exec_again, cpu_exec_again_bytes

cpu_finisher:
    mov %r12, %rax
    syscall
.Lreturn:
    test %rax, %rax
    js .Ldone /* The kernel too reports what it has transferred in preference to an error. */
    add %rax, %rbx
    cmp %rax, %rdx
    jne .Ldone
.Lnext_buffer:
    cmp %r13, %r14
    je .Ldone
    mov (%r13), %rsi
    mov 8(%r13), %rdx
    add $16, %r13
    test %rdx, %rdx
    jz .Lnext_buffer
    jmp cpu_finisher
.Ldone:
    mov %rbx, %rax
    popf
    .irp register, rbx, rdx, rsi, r8, r9, r10, r12, r13, r14, rcx
    pop %\register
    .endr
    lea 128(%rsp), %rsp
    /* A system call leaves its return address in %rcx. A `ret` would upset a shadow stack. */
    notrack jmp *%rcx
.Lend:

cpu_exec_again:
    mov $SYS_execve, %eax
    syscall
    mov $126, %edi /* This is a shell's status for a program that cannot be executed. */
    mov $SYS_exit_group, %eax
    syscall
.Lexec_end:

    .balign 8
cpu_exec_again_bytes:
    .quad .Lexec_end - cpu_exec_again
cpu_finisher_bytes:
    .quad .Lend - cpu_finisher
cpu_finisher_return:
    .quad .Lreturn - cpu_finisher

    .section .note.GNU-stack, "", @progbits
