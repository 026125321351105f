/* The gadget of arch/cpu.h. It is data here, and runs only where it is copied into a program. */
    .section .rodata
    .globl cpu_gadget, cpu_gadget_bytes, cpu_syscall_bytes

cpu_gadget:
    syscall
.Lafter_syscall:
    popf
    .irp register, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    pop %\register
    .endr
    ret $128 /* This steps over the red zone. */
.Lend:

    .balign 8
cpu_gadget_bytes:
    .quad .Lend - cpu_gadget
cpu_syscall_bytes:
    .quad .Lafter_syscall - cpu_gadget

    .section .note.GNU-stack, "", @progbits
