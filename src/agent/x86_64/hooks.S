/*
 * Where stubs, signals and the recorder enter the agent. segment/hooks.h gives the conventions.
 *
 * A hook marks the record as busy and moves to the agent's stack, so all that it asks of the
 * program's stack lies within the red zone. It returns at once if the record is busy already: that
 * is so for a thread that is not measured, and in a handler whose signal could not be put off.
 *
 * The agent's C uses no vector registers, and so needs no aligned stack.
 */
#include "segment/x86_64/templates.inc"

	.section .header, "ax"
.Lheader:
	.irp symbol, agent_entry, hook_enter, hook_return, hook_event, hook_service, \
		hook_after_syscall, hook_signal_return, thread_idle, agent_detached, signal_entry, \
		signals_handlers, ticks_program_action, stub_areas, seccomp_sandbox, \
		agent_relocations, agent_relocations_end, agent_data, agent_end
	.long \symbol - .Lheader
	.endr

.macro global name
	.globl \name
	.hidden \name
\name:
.endm

.macro function name
	.balign 32
	.type \name, @function
	global \name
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

/* Adds a struct hook_edge, for interrupted.c. */
#define ARRIVED            0
#define ARRIVED_WITH_FLAGS 1
#define LEAVING            2
#define UNBLOCKED          3
.macro edge start, end, kind
	.pushsection .data.rel.ro.edges, "aw"
	.quad \start, \end, \kind
	.popsection
.endm

	.section .data.rel.ro.edges, "aw"
	.balign 8
	global hook_edges

.macro begin_work if_busy, kind
7:	cmpb $0, %gs:THREAD_BUSY
	jne \if_busy
	movb $1, %gs:THREAD_BUSY
8:	edge 7b, 8b, \kind
.endm

.macro to_agent_stack
	mov %rsp, %gs:THREAD_PROGRAM_SP
	mov %gs:THREAD_AGENT_STACK, %rsp
.endm

.macro end_work
	movb $0, %gs:THREAD_BUSY
7:	jmp *%gs:THREAD_WAY_OUT
8:	edge 7b, 8b, LEAVING
.endm

/* Where the operands of a stub are, from the return address of its call. */
#define OPERAND 3
#define EVENT   10

/* `handler` gets the stack pointer from before the stub's call, and any operand. */
.macro call_hook_handler handler, has_operand=0
	begin_work hook_way_out, ARRIVED
	to_agent_stack
	push_all rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	mov %gs:THREAD_PROGRAM_SP, %rdi
.if \has_operand
	mov (%rdi), %rsi
	mov OPERAND(%rsi), %esi
.endif
	add $8, %rdi
	call \handler
	pop_all r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
	mov %gs:THREAD_PROGRAM_SP, %rsp
	end_work
.endm

	.text
function hook_enter
	call_hook_handler native_enter, has_operand=1

function hook_return
	call_hook_handler native_return

function hook_way_out
	ret
1:	edge hook_way_out, 1b, LEAVING

/* Unblocks the signal that was put off. It arrives as the system call returns. */
function hook_way_out_signalled
	lea -RED_ZONE(%rsp), %rsp
	push_all rax, rcx, rdx, rsi, rdi, r10, r11
	lea hook_way_out(%rip), %rax
	mov %rax, %gs:THREAD_WAY_OUT
	mov %gs:THREAD_SELF, %rsi
	lea THREAD_DEFERRED_MASK(%rsi), %rsi
	mov $14, %eax /* rt_sigprocmask */
	mov $2, %edi  /* SIG_SETMASK */
	mov $0, %edx
	mov $8, %r10d
	syscall
1:	pop %r11
2:	pop_all r10, rdi, rsi, rdx, rcx, rax
	lea RED_ZONE(%rsp), %rsp
	ret
	edge 1b, 2b, UNBLOCKED

/*
 * Builds struct registers, calls `handler` and loads the registers and the flags again. The flags
 * have been pushed on the program's stack, at `flags_at`, with the stub's return address above them.
 * cld and popf are slow, and only the direction flag needs them.
 */
#define DIRECTION_FLAG 0x400
#define OVERFLOW_BIT   11
#define SAVED_FLAGS    120
#define EVENT_WORDS    4
.macro with_registers handler, flags_at:vararg
	lea -8 * EVENT_WORDS(%rsp), %rsp
	push_all r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax
	\flags_at, %rax
	mov (%rax), %rbx
	mov %rbx, SAVED_FLAGS(%rsp)
	lea 16 + RED_ZONE(%rax), %rcx
	mov %rcx, SAVED_FLAGS + 8(%rsp)
	mov 8(%rax), %rax
	movzbl EVENT(%rax), %ecx
	mov %rcx, SAVED_FLAGS + 16(%rsp)
	mov OPERAND(%rax), %ecx
	mov %rcx, SAVED_FLAGS + 24(%rsp)
	test $DIRECTION_FLAG, %ebx
	jz 1f
	cld
1:	mov %rsp, %rdi
	call \handler
	test $DIRECTION_FLAG, %ebx
	jz 1f
	std
1:	mov %ebx, %ecx
	shl $31 - OVERFLOW_BIT, %ecx
	and $1 << 31, %ecx
	add %ecx, %ecx /* overflows if the flag was set */
	mov %bl, %ah
	sahf
	pop_all rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
.endm

.macro in_place handler
	with_registers \handler, lea SAVED_FLAGS + 8 * EVENT_WORDS(%rsp)
	lea 8 * EVENT_WORDS + 8(%rsp), %rsp
.endm

.macro arrive_with_flags
5:	pushf
6:	edge 5b, 6b, ARRIVED
.endm

function hook_event
	arrive_with_flags
	begin_work .Lwhile_busy, ARRIVED_WITH_FLAGS
	to_agent_stack
	with_registers native_event, mov %gs:THREAD_PROGRAM_SP
	mov %gs:THREAD_PROGRAM_SP, %rsp
	lea 8(%rsp), %rsp
	end_work

function hook_service
	arrive_with_flags
.Lserve:
	begin_work .Lwhile_busy, ARRIVED_WITH_FLAGS
	in_place native_service
	/* The service may have ended the thread, and the record of such threads stays busy. */
	push %rcx
	mov %gs:THREAD_AGENT_STACK, %rcx
	jrcxz 2f
	pop %rcx
	end_work
2:	pop %rcx
	ret

.Lwhile_busy:
	in_place native_event_while_busy
	ret

/* Signals are put off from here until the return from the handler: see interrupted_resume. */
function hook_signal_return
	xor %esi, %esi
1:	edge hook_signal_return, 1b, ARRIVED
	begin_work interrupted_resume, ARRIVED
	inc %esi
	jmp interrupted_resume

/* After a clone, %r9 points to a note, and the child must keep off the record that it finds. */
function hook_after_syscall
	arrive_with_flags
3:	cmp clone_notes_start(%rip), %r9
	jb .Lserve
	cmp clone_notes_end(%rip), %r9
	jae .Lserve
4:	edge 3b, 4b, ARRIVED_WITH_FLAGS
	in_place native_after_clone
	ret

/* The recorder sends a thread here with a struct start at %rsp. */
function agent_entry
	cld
	mov %rsp, %rdi
	call agent_start
	add $32, %rsp
	popf
	pop_all rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
	ret $RED_ZONE

/*
 * Marks the record as busy, as a hook does, so that no other handler runs before the interrupted
 * stub is settled. It then "returns" to the program's handler, if that is to run, so that no frame
 * of ours is under it.
 */
function signal_entry
	mov $1, %ecx
	xchg %cl, %gs:THREAD_BUSY
	global signal_entry_marked
	mov %rsp, %r8
	push_all rdi, rsi, rdx, rcx
	call signals_arrive
	pop_all rcx, rdx, rsi, rdi
	test %rax, %rax
	jz 1f
	push %rax
	xor %eax, %eax /* as the kernel leaves it, for a handler with no prototype */
1:	test %cl, %cl
	jnz hook_way_out
	end_work

	.section .data.rel.ro.edges, "aw"
	global hook_edges_end
	.text

/* Unwinders know a signal frame by exactly these bytes. */
function tick_restorer
	movq $15, %rax
	syscall

/* An empty function as the planner would patch it, and as it was, for calibration. */
.macro mark kind, back=0, phase=0
.endm

.macro call_hook index
	call *.Lhooks + 8 * \index(%rip)
.endm

	.balign 64
	enter_function 0, 1, 0, 0, CALIBRATION_FUNCTION, (EDGE_SIZE * CALIBRATION_COLUMN)
	jmp 9f
	.globl calibration_patched
	.hidden calibration_patched
	.set calibration_patched, 8b
	.balign 64
9:	nop
	jmp 9f
	.balign 64
9:	leave_function 1

/* For a C library whose signal trampoline has no room for a detour. */
function bare_detour
	signal_return

function calibration_plain
	nop
	ret

	.data
	.balign 8
.Lhooks:
	.quad hook_enter, hook_return, hook_event, hook_service, hook_after_syscall, hook_signal_return

	.section .note.GNU-stack, "", @progbits
