/*
 * The stubs, as assembler macros. templates.S makes a table of them, and the agent's calibration
 * assembles the first ones in place. Whoever includes this defines `mark KIND, BACK, PHASE`, which labels
 * the byte that lies BACK before the current one, and `call_hook INDEX`.
 *
 * In a program that calls every few nanoseconds, each instruction here costs 1 to 3% of the run, and
 * a taken jump more. So the usual way through a stub has no taken jump, and the other ways lie
 * before its entry, where short branches reach them.
 */
#include "segment/offsets.h"
#include "segment/x86_64/templates.h"

/* `depth` is how many words the stack pointer is below the program's. */
.macro phase bits, depth=0
	mark LABEL_PHASE, 0, (\bits | (\depth << PHASE_DEPTH_SHIFT))
.endm

/* Hands a hook 32 bits, which it finds behind its return address. */
.macro operand kind, value=0
	{disp32} nopl \value(%rax)
	mark \kind, 4
.endm

.macro compare_edge row, function, column
	{disp32} cmpl $\function, \column + EDGE_FUNCTION(\row)
	mark HOLE_COLUMN, 8
	mark HOLE_FUNCTION, 4
.endm

.macro change_credit how, row, column
	{disp32} \how \column + EDGE_CREDIT(\row)
	mark HOLE_COLUMN, 4
.endm

/* Takes one from the credit of an edge in the row of a frame. */
.macro take_credit frame, row, saved, if_missing, if_spent, function=0x7fffffff, column=0
	mov FRAME_ROW(\frame), \row
	compare_edge \row, \function, \column
	jne \if_missing
	change_credit decl, \row, \column
	phase (\saved | PHASE_COUNTED)
	js \if_spent
.endm

.macro restore_scratch saving
.if \saving
	mov SAVED_R11(%rsp), %r11
	mov SAVED_R10(%rsp), %r10
.endif
.endm

/* Leaves a call to the agent. */
.macro enter_agent saved, function=0
	call_hook HOOK_ENTER
	phase (\saved | PHASE_DONE)
	operand HOLE_FUNCTION, \function
.endm

/*
 * Counts a call and pushes its frame; a tail call takes over the one that is there. 8 is its entry.
 * A call that it cannot count goes to the agent, or before a `clone` to the ordinary entry.
 */
.macro enter_function clone, saving, tail, alias, function=0x7fffffff, column=0
	.set .Lsaved, \saving * (PHASE_SAVED_R10 | PHASE_SAVED_R11)
	phase (.Lsaved | PHASE_COUNTED)
1:	mov %gs:THREAD_TOP, %r11
	mov FRAME_ROW(%r11), %r10
	change_credit incl, %r10, \column
	phase .Lsaved
2:
.if \clone
	restore_scratch \saving
	jump HOLE_ORDINARY
.else
	enter_agent .Lsaved, \function
	jmp 4f
.endif

	mark LABEL_ENTRY
	phase 0
8:
.if \alias
	test_alias
.endif
	mark LABEL_SKIP
.if \saving
	mov %r11, SAVED_R11(%rsp)
	mov %r10, SAVED_R10(%rsp)
	phase .Lsaved
.endif
	mov %gs:THREAD_TOP, %r11
	take_credit %r11, %r10, .Lsaved, 2b, 1b, \function, \column
	{disp32} mov \column + EDGE_ROW(%r10), %r10
	mark HOLE_COLUMN, 4
.if \tail
	cmp %rsp, FRAME_SP(%r11)
	jb 1b /* the frame is full, or has been abandoned */
	je 5f
.endif
	add $FRAME_SIZE, %r11w
	jc 1b
	mov %rsp, FRAME_SP(%r11)
5:	mov %r10, FRAME_ROW(%r11)
	phase (.Lsaved | PHASE_DONE | PHASE_FRAME_READY)
	mov %r11, %gs:THREAD_TOP
	phase (.Lsaved | PHASE_DONE)
4:	restore_scratch \saving
.endm

/* In place of a `ret`: pops the frame if it is this call's and is not full. */
.macro leave_function saving
	.set .Lsaved, \saving * PHASE_SAVED_R11
.if \saving
	mov %r11, SAVED_R11(%rsp)
	phase .Lsaved
.endif
	mov %gs:THREAD_TOP, %r11
	cmp %rsp, FRAME_SP(%r11)
	jne 2f
	subq $FRAME_SIZE, %gs:THREAD_TOP
	phase (.Lsaved | PHASE_DONE)
1:
.if \saving
	mov SAVED_R11(%rsp), %r11
.endif
	mark LABEL_END
	ret
	phase .Lsaved
2:	call_hook HOOK_RETURN
	phase (.Lsaved | PHASE_DONE)
	jmp 1b
.endm

/* In place of a `ret` in a clone, where the frame on top can only be the one that its entry pushed. */
.macro leave_clone
	subq $FRAME_SIZE, %gs:THREAD_TOP
	phase PHASE_DONE
	mark LABEL_END
	ret
.endm

/*
 * Counts a call and pushes no frame, before a closed clone. A tail call ends its caller's frame.
 * Any other kind of call goes to the function's ordinary entry.
 */
.macro count_call saving, tail, scratch
	.set .Lsaved, \saving * PHASE_SAVED_R11
.if \tail
	phase .Lsaved
3:	jne 2f
	take_credit \scratch, \scratch, .Lsaved, 2f, 1f
	subq $FRAME_SIZE, %gs:THREAD_TOP
	phase (.Lsaved | PHASE_DONE)
	jmp 4f
.endif
	phase (.Lsaved | PHASE_COUNTED)
1:	change_credit incl, \scratch, 0
	phase .Lsaved
2:
.if \saving
	mov SAVED_R11(%rsp), \scratch
.endif
	jump HOLE_ORDINARY

	mark LABEL_ENTRY
	phase 0
.if \saving
	mov \scratch, SAVED_R11(%rsp)
	phase .Lsaved
.endif
	mov %gs:THREAD_TOP, \scratch
.if \tail
	cmp %rsp, FRAME_SP(\scratch)
	jbe 3b
.endif
	take_credit \scratch, \scratch, .Lsaved, 2b, 1b
4:
.if \saving
	phase (.Lsaved | PHASE_DONE)
	mov SAVED_R11(%rsp), \scratch
.endif
.endm

/* Calls a hook that keeps everything. */
.macro event hook, kind
	lea -RED_ZONE(%rsp), %rsp
	phase 0, RED_ZONE_WORDS
	call_hook \hook
	phase PHASE_DONE, RED_ZONE_WORDS
	operand \kind
	{disp8} nopl 0(%rax)
	mark HOLE_EVENT, 1
	lea RED_ZONE(%rsp), %rsp
.endm

/* Lies behind the C library's signal trampoline. The stack pointer is at the signal's context. */
.macro signal_return
	mov %rsp, %rdi
	call_hook HOOK_SIGNAL_RETURN
	mov $15, %eax /* rt_sigreturn */
	syscall
.endm

.macro jump hole=HOLE_TARGET
	{disp32} jmp 9f
9:	mark \hole, 4
.endm

/*
 * One instruction does the adding, so a signal handler that runs the same code loses nothing. A
 * counter that is `called` lies on the way from a call to its callee, and a jump follows it.
 */
.macro count_block saving, rounds, called=0
	.set .Lfrom, \called * PHASE_FROM_PLACE
	.set .Lbelow, \called + RED_ZONE_WORDS
	.set .Lcounted, .Lfrom | (PHASE_COUNTED + \rounds * (PHASE_COUNTED_ROUNDS - PHASE_COUNTED))
	phase .Lfrom, \called
.if \saving
	lea -RED_ZONE(%rsp), %rsp
	phase .Lfrom, .Lbelow
	push %rax
	phase (.Lfrom | PHASE_PUSHED_RAX), (.Lbelow + 1)
	lahf
	seto %al
.endif
.if \rounds
	add %rcx, %gs:0
.else
	incq %gs:0
.endif
	mark HOLE_COUNTER, 4
.if \saving
	phase (.Lcounted | PHASE_PUSHED_RAX | PHASE_FLAGS_IN_RAX), (.Lbelow + 1)
	add $0x7f, %al /* overflows if the flag was set */
	sahf
	phase (.Lcounted | PHASE_PUSHED_RAX), (.Lbelow + 1)
	pop %rax
	phase .Lcounted, .Lbelow
	lea RED_ZONE(%rsp), %rsp
.endif
	phase .Lcounted, \called
.endm

/*
 * Pushes the return address of a call that has moved, and a jump follows. The `call` keeps the
 * processor's own stack of return addresses at the right depth.
 */
.macro push_return
	phase PHASE_FROM_PLACE
	call 2f
1:	.quad 0
	mark HOLE_ADDRESS, 8
	phase PHASE_FROM_PLACE, 1
2:	lea 8(%rsp), %rsp
	phase PHASE_FROM_PLACE
	push 1b(%rip)
	phase PHASE_FROM_PLACE, 1
.endm

/* A moved indirect call has pushed its target. That waits in the red zone meanwhile. */
.macro call_pushed
	phase PHASE_FROM_PLACE, 1
	push (%rsp)
	phase PHASE_FROM_PLACE, 2
	lea 16(%rsp), %rsp
	push_return
	jmp *-8(%rsp)
.endm

/* On the way through a slot of the GOT that a function's second name is bound to. */
.macro mark_alias called
	phase PHASE_FROM_PLACE, \called
	mov %rsp, %gs:THREAD_ALIAS_SP
	phase (PHASE_FROM_PLACE | PHASE_MARKED_ALIAS), \called
	jmp *0(%rip)
	mark HOLE_TARGET, 4
.endm

/* At the entry of a function that has a second name. */
.macro test_alias
	cmp %rsp, %gs:THREAD_ALIAS_SP
	{disp32} je 9f
9:	mark HOLE_TARGET, 4
.endm

.macro take_alias
	movq $0, %gs:THREAD_ALIAS_SP
	jump
.endm
