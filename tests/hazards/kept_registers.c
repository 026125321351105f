// Callers keep values in %r10 and %r11 across calls, pass arguments in them, and get results in them.
// build: -O2 -rdynamic
// expect: leaf 30000
// expect: middle 10000
// expect: first 10000
// expect: second 10000
// expect: passes_on 10000
// expect: switches 10000
// expect: gives_r11 10000
// expect: raw_syscall 10000
// expect: shares_end 10000
#include <stdio.h>

long through_middle(long), across_two(long), to_a_case(long), takes_r11(long), masks_signals(long),
    into_an_end(long);

#define BEGIN(name) ".p2align 4\n.globl " name "\n.type " name ",@function\n" name ":\n"
#define LOCAL(name) ".p2align 4\n.type " name ",@function\n" name ":\n"
#define END(name) ".size " name ",.-" name "\n"
__asm__(
    ".pushsection .text\n"
    BEGIN("leaf") "lea 1(%rdi), %rax\n ret\n" END("leaf")
    LOCAL("middle") "call leaf\n call leaf\n inc %rax\n ret\n" END("middle")
    BEGIN("through_middle")
    "   mov %rdi, %r10\n lea 5(%rdi), %r11\n call middle\n add %r10, %rax\n add %r11, %rax\n ret\n"
    END("through_middle")

    LOCAL("first") "lea 2(%rdi), %rax\n ret\n" END("first")
    LOCAL("second") "add $3, %rax\n ret\n" END("second")
    BEGIN("across_two")
    "   mov %rdi, %r11\n call first\n call second\n add %r11, %rax\n ret\n"
    END("across_two")

    // The argument is read only in a case of a switch, and only by the callee's callee.
    LOCAL("switches")
    "   mov %edi, %eax\n and $1, %eax\n lea 3f(%rip), %rdx\n movslq (%rdx,%rax,4), %rax\n"
    "   add %rdx, %rax\n jmp *%rax\n"
    "1: lea 7(%r10), %rax\n ret\n"
    "2: mov %rdi, %rax\n ret\n"
    END("switches")
    ".pushsection .rodata\n.p2align 2\n3: .long 1b - 3b, 2b - 3b\n.popsection\n"
    LOCAL("passes_on")
    "   push %rbx\n call switches\n mov %rax, %rbx\n call getppid@plt\n mov %rbx, %rax\n pop %rbx\n ret\n"
    END("passes_on")
    BEGIN("to_a_case") "lea (%rdi,%rdi), %r10\n jmp passes_on\n" END("to_a_case")

    LOCAL("gives_r11") "call leaf\n lea 9(%rax), %r11\n ret\n" END("gives_r11")
    BEGIN("takes_r11") "call gives_r11\n mov %r11, %rax\n ret\n" END("takes_r11")

    // rt_sigprocmask fails unless its fourth argument is 8.
    LOCAL("raw_syscall")
    "   syscall\n test %rax, %rax\n js 1f\n ret\n"
    "1: jmp getppid@plt\n"
    END("raw_syscall")
    BEGIN("masks_signals")
    "   mov $14, %eax\n xor %edi, %edi\n xor %esi, %esi\n xor %edx, %edx\n mov $8, %r10d\n"
    "   jmp raw_syscall\n"
    END("masks_signals")

    LOCAL("has_end") "call getppid@plt\n.Lend: lea 4(%rdi), %rax\n nop\n ret\n" END("has_end")
    LOCAL("shares_end") "inc %rdi\n inc %rdi\n jmp .Lend\n" END("shares_end")
    BEGIN("into_an_end") "mov %rdi, %r11\n call shares_end\n add %r11, %rax\n ret\n" END("into_an_end")
    ".popsection\n");

int main(void)
{
    long (*const callers[])(long) = {through_middle, across_two,    to_a_case,
                                     takes_r11,      masks_signals, into_an_end};
    for (unsigned i = 0; i < sizeof callers / sizeof *callers; i++) {
        long sum = 0;
        for (long n = 0; n < 10000; n++)
            sum += callers[i](n);
        printf("%ld\n", sum);
    }
    return 0;
}
