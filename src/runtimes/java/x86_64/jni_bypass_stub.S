/* The machine code of the JNI bypass. jni_bypass.h has the design. */

#define GLOBAL(name) .globl name; .hidden name; name:
/* Any value that makes the assembler choose a 32-bit field. */
#define HOLE 0x7fffffff

/*
 * The template of a stub, which jni_bypass.c copies near a wrapper. Each label marks the end of an
 * instruction whose last field is a hole. HotSpot keeps the current thread in %r15.
 *
 * The stub must test for a safepoint, because the JIT drops a loop's own test when the loop holds
 * a call.
 */
    .section .rodata
GLOBAL(jni_bypass_stub)
    movzbl HOLE(%r15), %eax
GLOBAL(jni_bypass_stub_poll)
    lea HOLE(%rip), %rdi        /* the rest of the wrapper, which the function may also choose */
GLOBAL(jni_bypass_stub_wrapper)
    test $1, %al
    jnz 1f
    mov %edx, %ecx              /* Java's first two arguments are JNI's third and fourth */
    mov %esi, %edx
    movabs $HOLE, %rax
GLOBAL(jni_bypass_stub_function)
    jmp *%rax                   /* the function returns straight to the Java caller */
1:  jmp *%rdi
GLOBAL(jni_bypass_stub_end)

    .text
    .type jni_bypass_try_enter, @function
GLOBAL(jni_bypass_try_enter)
    push %rdi
    push %rdx
    push %rcx
    mov %edx, %edi
    mov %ecx, %esi
    call probes_try_enter
    pop %rdx                    /* the arguments, as Java passed them */
    pop %rsi
    pop %rdi
    test %al, %al
    jz 1f
    ret
1:  jmp *%rdi
    .size jni_bypass_try_enter, . - jni_bypass_try_enter

    .section .note.GNU-stack, "", @progbits
