/* See shortcut.h. */
    .text
    .globl shortcut_try_enter
    .hidden shortcut_try_enter
    .type shortcut_try_enter, @function
shortcut_try_enter:
    push %rdi
    push %rdx
    push %rcx
    mov %edx, %edi
    mov %ecx, %esi
    call probes_try_enter
    pop %rdx /* the arguments, as Java passed them */
    pop %rsi
    pop %rdi
    test %al, %al
    jz 1f
    ret
1:  jmp *%rdi
    .size shortcut_try_enter, . - shortcut_try_enter

    .section .note.GNU-stack, "", @progbits
