/* The table that templates.h declares. It is part of both the planner and the agent. */
#include "segment/x86_64/templates.inc"

.macro mark kind, back=0, phase=0
.Lmark\@:
	.pushsection .rodata.marks, "a"
	.byte .Lmark\@ - \back - 77b, \kind
	.short \phase
	.popsection
.endm

.macro call_hook index
	call *\index(%rip)
	mark HOLE_HOOK, 4
.endm

.macro template id, body:vararg
	.section .rodata.marks, "a"
.Lmarks\@:
	.section .rodata.templates, "a"
.Lcode\@:
77:
	\body
.Lend\@:
	.section .rodata.marks, "a"
	.long 0
	.section .data.rel.ro
	.org templates + 24 * \id /* fails if they are out of order */
	.quad .Lcode\@, .Lmarks\@, .Lend\@ - .Lcode\@
.endm

	.section .rodata.marks, "a"
	.balign 2
	.section .data.rel.ro, "aw"
	.balign 8
	.globl templates
	.hidden templates
templates:
	.irp clone, 0, 1
	.irp alias, 0, 1
	.irp tail, 0, 1
	.irp saving, 0, 1
	.set form, \saving * FORM_SAVING + \tail * FORM_TAIL + \alias * FORM_ALIAS + \clone * FORM_CLONE
	template (TEMPLATE_ENTER + form), enter_function \clone, \saving, \tail, \alias
	.endr
	.endr
	.endr
	.endr
	.irp tail, 0, 1
	template (TEMPLATE_COUNT_CALL + \tail * FORM_TAIL), count_call 0, \tail, %r11
	template (TEMPLATE_COUNT_CALL + \tail * FORM_TAIL + FORM_SAVING), count_call 1, \tail, %r11
	.endr
	template (TEMPLATE_COUNT_CALL + FORM_IN_RAX), count_call 0, 0, %rax
	template (TEMPLATE_COUNT_CALL + FORM_IN_RAX + FORM_TAIL), count_call 0, 1, %rax
	template TEMPLATE_RETURN, leave_function 0
	template (TEMPLATE_RETURN + FORM_SAVING), leave_function 1
	template TEMPLATE_LEAVE_CLONE, leave_clone
	template TEMPLATE_EVENT, event HOOK_EVENT, HOLE_VALUE
	template TEMPLATE_ENTER_EVENT, event HOOK_EVENT, HOLE_FUNCTION
	template TEMPLATE_PROBE, event HOOK_SERVICE, HOLE_PROBE
	template TEMPLATE_BEFORE_SYSCALL, event HOOK_SERVICE, HOLE_VALUE
	template TEMPLATE_AFTER_SYSCALL, event HOOK_AFTER_SYSCALL, HOLE_VALUE
	template TEMPLATE_SIGNAL_RETURN, signal_return
	template TEMPLATE_JUMP, jump
	template TEMPLATE_COUNT_BLOCK, count_block 0, 0
	template (TEMPLATE_COUNT_BLOCK + FORM_SAVING), count_block 1, 0
	template (TEMPLATE_COUNT_BLOCK + FORM_ROUNDS), count_block 0, 1
	template (TEMPLATE_COUNT_BLOCK + FORM_ROUNDS + FORM_SAVING), count_block 1, 1
	template TEMPLATE_COUNT_CALLED, count_block 0, 0, 1
	template (TEMPLATE_COUNT_CALLED + FORM_SAVING), count_block 1, 0, 1
	template TEMPLATE_PUSH_RETURN, push_return
	template TEMPLATE_CALL_PUSHED, call_pushed
	template TEMPLATE_MARK_ALIAS, mark_alias 0
	template (TEMPLATE_MARK_ALIAS + FORM_CALLED), mark_alias 1
	template TEMPLATE_TEST_ALIAS, test_alias
	template TEMPLATE_TAKE_ALIAS, take_alias
	template TEMPLATE_ENTER_AGENT, enter_agent 0

	.section .note.GNU-stack, "", @progbits
