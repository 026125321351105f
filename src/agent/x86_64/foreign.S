/*
 * uint64_t call_foreign(function, a, b, c) calls code that may use vector registers, from a place
 * where the program's own may be live. It saves them with xsave where the kernel has turned that on,
 * and otherwise with fxsave, which every processor has.
 */
#define VECTOR_STATE       0xe7 /* x87, SSE, AVX and AVX-512; xsave leaves out what is not there */
#define VECTOR_STATE_BYTES 2688
#define XSAVE_HEADER       512
#define OSXSAVE_BIT        27

.macro move_state with_xsave, without
	mov $VECTOR_STATE, %eax
	xor %edx, %edx
	bt $OSXSAVE_BIT, %ebx
	jnc 1f
	\with_xsave (%rsp)
	jmp 2f
1:	\without (%rsp)
2:
.endm

	.text
	.globl call_foreign
	.hidden call_foreign
	.type call_foreign, @function
call_foreign:
	push %rbp
	mov %rsp, %rbp
	push %rbx
	sub $VECTOR_STATE_BYTES, %rsp
	and $-64, %rsp
	.irp offset, 0, 8, 16, 24, 32, 40, 48, 56
	movq $0, XSAVE_HEADER + \offset(%rsp)
	.endr
	mov %rdi, %r11
	mov %rsi, %rdi
	mov %rdx, %rsi
	mov %rcx, %r8
	mov $1, %eax
	cpuid
	mov %ecx, %ebx
	move_state xsave64, fxsave64
	mov %r8, %rdx
	call *%r11
	mov %rax, %rcx
	move_state xrstor64, fxrstor64
	mov %rcx, %rax
	mov -8(%rbp), %rbx
	leave
	ret

	.section .note.GNU-stack, "", @progbits
