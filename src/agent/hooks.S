/*
 * Where stubs, signals and the recorder enter the agent. segment/hooks.h gives the conventions.
 *
 * The short paths handle an untimed call that has a shortcut: about 45 instructions for the entry
 * and the return together. Adding one to `current` marks the thread as inside a hook, both for the
 * sampler and for a signal handler; storing the next node takes the mark off.
 *
 * A jump across gigabytes costs as much as a whole short path, so the recorder puts a copy of both
 * next to each module's stubs.
 *
 * The agent's C uses no vector registers, and so needs no aligned stack.
 */
#include "segment/offsets.h"

    .section .header, "ax"
.Lheader:
    .long agent_entry - .Lheader
    .long hook_enter - .Lheader, hook_return - .Lheader, hook_event - .Lheader
    .long .Lenter_begun - .Lheader
    .long .Ltimed_enter - .Lheader
    .long thread_idle - .Lheader, agent_detached - .Lheader, ticks_program_action - .Lheader
    .long agent_relocations - .Lheader, agent_relocations_end - .Lheader
    .long agent_data - .Lheader, agent_end - .Lheader

.macro function name
    .balign 64
    .globl \name
    .hidden \name
    .type \name, @function
\name:
.endm

.macro push_all registers:vararg
    .irp register, \registers
    push %\register
    .endr
.endm

.macro pop_all registers:vararg
    .irp register, \registers
    pop %\register
    .endr
.endm

    .text
/* After the pushes: 32(%rsp) is the function, 40(%rsp) the program's return address. */
function hook_enter
    push_all rax, rcx
    mov %gs:LANE_CURRENT, %rcx
    incq %gs:LANE_CURRENT
.Lmarked:
    push %rdx
    mov 32(%rsp), %edx
    imul $SHORTCUT_SPREAD, %edx, %eax
    add %ecx, %eax
    and %gs:LANE_SHORTCUT_MASK, %eax
    add %gs:LANE_SHORTCUTS, %rax
    cmp %rcx, SHORTCUT_CALLER(%rax) /* never equal inside another hook */
    jne .Lother_way
    cmp %edx, SHORTCUT_FUNCTION(%rax)
    jne .Lother_way
.Lfound:
    mov %gs:LANE_TOP, %rdx
    cmp %gs:LANE_LIMIT, %rdx
    jae .Lenter_slowly
    mov %rcx, FRAME_SIZE + FRAME_CALLER(%rdx)
    lea 40(%rsp), %rcx
    cmp FRAME_SP(%rdx), %rcx
    jae .Ltail_call
    decl SHORTCUT_CREDIT(%rax)
    js .Lout_of_credit
    add $FRAME_SIZE, %rdx
    mov %rcx, FRAME_SP(%rdx)
    mov (%rcx), %rcx
    mov %rcx, FRAME_RETURN_ADDRESS(%rdx)
    mov %rdx, %gs:LANE_TOP
.Lentered:
    mov SHORTCUT_CALLEE(%rax), %rax
    incq %gs:LANE_UNTIMED_CALLS
    mov %rax, %gs:LANE_CURRENT
    pop_all rdx, rcx, rax
    ret $8

.Lother_way:
    xor $SHORTCUT_SIZE, %rax
    cmp %rcx, SHORTCUT_CALLER(%rax)
    jne .Lenter_slowly
    cmp %edx, SHORTCUT_FUNCTION(%rax)
    je .Lfound
    jmp .Lenter_slowly

/* The same stack pointer and return address as the open call, and another function. */
.Ltail_call:
    jne .Lenter_slowly
    mov (%rcx), %rcx
    cmp %rcx, FRAME_RETURN_ADDRESS(%rdx)
    jne .Lenter_slowly
    cmpl $0, SHORTCUT_CALLS_ITSELF(%rax)
    jne .Lenter_slowly
    decl SHORTCUT_CREDIT(%rax)
    jns .Lentered
.Lout_of_credit:
    incl SHORTCUT_CREDIT(%rax)
.Lenter_slowly:
    jmp *.Llong_paths(%rip)

.Lenter_begun:
    sub $16, %rsp
    jmp .Lmarked

/* A handler that interrupted a hook has another stack pointer, so it never takes the short path. */
function hook_return
    mov %rax, -8(%rsp)
    incq %gs:LANE_CURRENT
    mov %gs:LANE_TOP, %rax
    cmp FRAME_SP(%rax), %rsp
    jne .Lreturn_slowly
    mov FRAME_CALLER(%rax), %rax
    subq $FRAME_SIZE, %gs:LANE_TOP
    mov %rax, %gs:LANE_CURRENT
    mov -8(%rsp), %rax
    ret

.Lreturn_slowly:
    jmp *.Llong_paths + 8(%rip)

/* With --time-all there is no shortcut to look for. */
    .balign 32
.Ltimed_enter:
    push_all rax, rcx, rdx
    incq %gs:LANE_CURRENT
    jmp *.Llong_paths(%rip)

    .balign 8
.Llong_paths:
    .quad enter_slowly, return_slowly
    .org hook_enter + SHORT_PATHS_BYTES /* fails if they have outgrown it */

function enter_slowly
    push_all rsi, rdi, r8, r9, r10, r11
    mov 80(%rsp), %edi
    lea 88(%rsp), %rsi
    call native_enter
    pop_all r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    ret $8

function return_slowly
    sub $8, %rsp /* over %rax */
    push_all rcx, rdx, rsi, rdi, r8, r9, r10, r11
    lea 72(%rsp), %rdi
    call native_return
    pop_all r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    ret

/* Builds struct registers. cld and popf are slow, and only the direction flag needs them. */
#define SAVED_FLAGS 120
#define DIRECTION_FLAG 0x400
#define OVERFLOW_BIT 11
function hook_event
    pushf
    push_all r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax
    mov %rsp, %rdi
    testl $DIRECTION_FLAG, SAVED_FLAGS(%rsp)
    jnz .Lbackwards
    call native_event
    mov SAVED_FLAGS(%rsp), %eax
    mov %eax, %ecx
    shl $31 - OVERFLOW_BIT, %ecx
    and $1 << 31, %ecx
    add %ecx, %ecx /* overflows if the flag was set */
    mov %al, %ah
    sahf
    pop_all rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    lea 8(%rsp), %rsp
    ret

.Lbackwards:
    cld
    call native_event
    pop_all rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    popf
    ret

/* The recorder sends a thread here with a struct start at %rsp. */
function agent_entry
    cld
    mov %rsp, %rdi
    call agent_start
    add $32, %rsp
    popf
    pop_all rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    ret $128

/* uint64_t call_foreign(function, a, b, c): calls code that may use vector registers. */
#define VECTOR_STATE 0xe7 /* x87, SSE, AVX and AVX-512 */
#define VECTOR_STATE_BYTES 2688
#define XSAVE_HEADER 512
function call_foreign
    push %rbp
    mov %rsp, %rbp
    sub $VECTOR_STATE_BYTES, %rsp
    and $-64, %rsp
    .irp offset, 0, 8, 16, 24, 32, 40, 48, 56
    movq $0, XSAVE_HEADER + \offset(%rsp)
    .endr
    mov %rdi, %r11
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov $VECTOR_STATE, %eax
    xor %edx, %edx
    xsave64 (%rsp)
    mov %rcx, %rdx
    call *%r11
    mov %rax, %rcx
    mov $VECTOR_STATE, %eax
    xor %edx, %edx
    xrstor64 (%rsp)
    mov %rcx, %rax
    leave
    ret

/* Jumps to the program's own handler, if it is to run, so that no frame of ours is under it. */
function tick_handler
    push_all rdi, rsi, rdx
    call ticks_on_signal
    pop_all rdx, rsi, rdi
    test %rax, %rax
    jz 1f
    jmp *%rax
1:  ret

/* Unwinders know a signal frame by exactly these bytes. */
function tick_restorer
    movq $15, %rax
    syscall

/* An empty function as the planner would patch it, and as it was, for calibration. */
function calibration_patched
    jmp 1f
2:  nop
    jmp 3f
    .balign 64
1:  push $1
    call *calibration_hooks(%rip)
    jmp 2b
3:  jmp *calibration_hooks + 8(%rip)

function calibration_plain
    nop
    ret

    .data
    .balign 8
    .globl calibration_hooks
    .hidden calibration_hooks
calibration_hooks:
    .quad hook_enter, hook_return, .Ltimed_enter

    .section .note.GNU-stack, "", @progbits
