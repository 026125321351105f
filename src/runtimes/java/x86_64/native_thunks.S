/* Stand-ins for JNI functions of any signature: enter, call the real one, leave. */
#include "runtimes/java/native_thunks.h"

#define SAVED(i) (-24 - 8 * (i))(%rbp)

    .text
    .globl native_thunks
    .hidden native_thunks
    .type native_thunks, @function
    .balign THUNK_SIZE
native_thunks:
    .cfi_startproc
    .set binding, 0
    .rept THUNK_COUNT
    lea native_bindings + binding(%rip), %r11
    jmp .Lcall
    .balign THUNK_SIZE
    .set binding, binding + BINDING_SIZE
    .endr

.Lcall:
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    push %rbx
    push %r12
    .cfi_offset %rbx, -24
    .cfi_offset %r12, -32
    sub $14 * 8, %rsp
    mov %r11, %rbx
    mov BINDING_ID(%rbx), %r12d     /* read once: the next attach changes it */

    .set slot, 0
    .irp register, rdi, rsi, rdx, rcx, r8, r9, xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7
    movq %\register, SAVED(slot)
    .set slot, slot + 1
    .endr
    mov %r12d, %esi
    call probes_enter

    mov BINDING_STACK_WORDS(%rbx), %eax
    test $1, %al
    jz 2f
    push %rax                       /* keeps the stack aligned */
1:  push 8(%rbp, %rax, 8)
    dec %eax
2:  test %eax, %eax
    jnz 1b

    .set slot, 0
    .irp register, rdi, rsi, rdx, rcx, r8, r9, xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7
    movq SAVED(slot), %\register
    .set slot, slot + 1
    .endr
    call *BINDING_FUNCTION(%rbx)

    mov %rax, %rbx
    movq %xmm0, SAVED(1)
    mov SAVED(0), %rdi
    mov %r12d, %esi
    call probes_leave
    mov %rbx, %rax
    movq SAVED(1), %xmm0

    mov -8(%rbp), %rbx
    mov -16(%rbp), %r12
    leave
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
    .size native_thunks, . - native_thunks

    .section .note.GNU-stack, "", @progbits
