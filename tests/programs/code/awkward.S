/* Code that leaves a patcher little room, or that does not keep to the ABI. awkward.c calls it. */
	.macro function name
	.globl \name
	.type \name, @function
\name:
	.endm

	.macro end name
	.size \name, . - \name
	.endm

	.text

/* Called through pointers, back to back, and each too short for a jump. */
	.p2align 4
function before_tiny
	lea 1(%rdi), %rax
	imul $1000, %rax, %rax
	add $1000, %rax
	xor $1000, %rax
	imul $1000, %rax, %rax
	add $1000, %rax
	xor $1000, %rax
	ret
end before_tiny
function one_byte
	ret
end one_byte
function three_bytes
	xor %eax, %eax
	ret
end three_bytes
function four_bytes
	lea 1(%rdi), %eax
	ret
end four_bytes
function only_jumps
	jmp four_bytes
end only_jumps

/* A loop to the first instruction is no call, whether the branch is short or long. */
	.p2align 4
function short_loop
	dec %rdi
	jg short_loop
	mov %rdi, %rax
	ret
end short_loop

function long_loop
1:	dec %rdi
	.fill 200, 1, 0x90
	jg 1b
	mov %rdi, %rax
	ret
end long_loop

function loop_after_endbr
	endbr64
1:	dec %rdi
	jg 1b
	mov %rdi, %rax
	ret
end loop_after_endbr

function keeps_endbr
	endbr64
	lea 1000(%rdi), %rax
	ret
end keeps_endbr

/* A jump to it after an epilogue is one. */
function calls_itself_last
	push %rbx
	mov %rdi, %rax
	dec %rdi
	jz 1f
	pop %rbx
	jmp calls_itself_last
1:	pop %rbx
	ret
end calls_itself_last

function falls_through
	add $2, %rdi
end falls_through
	.p2align 5
function fallen_into
	lea (%rdi,%rdi), %rax
	ret
end fallen_into

function starts_with_jrcxz
	mov %edi, %ecx
	jrcxz 2f
1:	inc %edi
	loop 1b
2:	mov %edi, %eax
	ret
end starts_with_jrcxz

/* Each returns 0 if its callee saw the original return address. */
function return_address
	mov (%rsp), %rax
	ret
end return_address

	.macro check_return_address
1:	lea 1b(%rip), %rdx
	sub %rdx, %rax
	.endm

function starts_with_call
	call return_address
	check_return_address
	ret
end starts_with_call

function pushes_and_calls
	push %rbx
	call return_address
	check_return_address
	pop %rbx
	ret
end pushes_and_calls

function calls_through_stack
	push %rsi
	call *(%rsp)
	check_return_address
	pop %rsi
	ret
end calls_through_stack

function returns_after_call
	lea 1(%rdi), %rdi
	inc %rdi
	call fallen_into
	ret
end returns_after_call

function relative_prologue
	cmpb $7, seven(%rip)
	jne 1f
	movq $77, scratch(%rip)
	mov scratch(%rip), %rax
	ret
1:	xor %eax, %eax
	ret
end relative_prologue

function relative_epilogue
	mov %rdi, %rax
	neg %rax
	movw $0x1234, scratch(%rip)
	ret
end relative_epilogue

/* Every case falls into the next, so each is a target in what would be a patch. */
	.macro cases
10:	inc %eax
11:	inc %eax
12:	inc %eax
13:	inc %eax
	ret
	.endm

function table_in_data
	xor %eax, %eax
	and $3, %edi
	lea 1f(%rip), %rdx
	movslq (%rdx,%rdi,4), %rcx
	add %rdx, %rcx
	jmp *%rcx
	cases
	.section .rodata
	.p2align 2
1:	.long 10b - 1b, 11b - 1b, 12b - 1b, 13b - 1b
	.text
end table_in_data

/* Clang ends cases like this, with no room at all. */
function cases_that_return
	mov %edi, %eax
	and $3, %edi
	lea 1f(%rip), %rdx
	movslq (%rdx,%rdi,4), %rcx
	add %rdx, %rcx
	jmp *%rcx
10:	ret
11:	xor %eax, %eax
	ret
12:	ret
13:	mov $1000, %eax
	imul $1000, %rax, %rax
	ret
	.section .rodata
1:	.long 10b - 1b, 11b - 1b, 12b - 1b, 13b - 1b
	.text
end cases_that_return

function table_in_text
	xor %eax, %eax
	and $3, %edi
	lea 1f(%rip), %rdx
	movslq (%rdx,%rdi,4), %rcx
	add %rdx, %rcx
	jmp *%rcx
1:	.long 10f - 1b, 11f - 1b, 12f - 1b, 13f - 1b
	cases
end table_in_text

function table_of_differences
	xor %eax, %eax
	and $3, %edi
	lea 1f(%rip), %rdx
	movslq (%rdx,%rdi,4), %rcx
	lea 10f(%rip), %rdx
	add %rdx, %rcx
	jmp *%rcx
	cases
	.section .rodata
1:	.long 0, 11b - 10b, 12b - 10b, 13b - 10b
	.text
end table_of_differences

function computed_jump
	xor %eax, %eax
	and $3, %edi
	lea 10f(%rip), %rdx
	lea (%rdx,%rdi,2), %rdx
	jmp *%rdx
	cases
end computed_jump
	.p2align 4
	.fill 8, 1, 0xcc

/* The data looks like padding and like returns. */
function sums_data_in_text
	lea 2f(%rip), %rdx
	xor %eax, %eax
	mov $12, %ecx
1:	movzbl -1(%rdx,%rcx), %esi
	imul $3, %rax, %rax
	add %rsi, %rax
	dec %ecx
	jnz 1b
	ret
2:	.byte 0x90, 0x90, 0x90, 0x90, 0x90, 0x90, 0x31, 0xc0, 0xc3, 0xc3, 0xcc, 0xcc
end sums_data_in_text

function reads_own_return
	mov $0, %eax
	movzbl 1f(%rip), %eax
1:	ret
end reads_own_return

function skips_lock
	test $1, %dil
	je 1f
	lock
1:	incq scratch(%rip)
	mov scratch(%rip), %rax
	ret
end skips_lock

/* Each arithmetic flag, and the direction flag, goes into a call and comes back. */
#define PROGRAM_FLAGS 0xcd5
function reads_all_flags
	pushf
	pop %rdx
	ret
end reads_all_flags

function sets_all_flags
	imul $0x1c5, %edi, %eax
	shl $4, %edi
	xor %edi, %eax
	and $PROGRAM_FLAGS, %eax
	push %rax
	popf
	call reads_all_flags
	pushf
	pop %rax
	cld
	shl $16, %edx
	or %edx, %eax
	and $PROGRAM_FLAGS * 0x10001, %eax
	ret
end sets_all_flags

/* The carry flag is an argument, a result, and both. */
function takes_carry
	mov $0, %eax
	adc %rax, %rax
	ret
end takes_carry

function gives_carry
	mov $1, %eax
	bt $0, %edi
	ret
end gives_carry

function keeps_flags
	mov $1, %eax
	ret
end keeps_flags

function uses_flags
	call gives_carry
	call keeps_flags
	call takes_carry
	ret
end uses_flags

function fills_red_zone
	mov %rdi, -8(%rsp)
	mov %rdi, -16(%rsp)
	mov %rdi, -128(%rsp)
	jmp reads_red_zone
end fills_red_zone

function reads_red_zone
	mov -8(%rsp), %rax
	add -16(%rsp), %rax
	add -128(%rsp), %rax
	ret
end reads_red_zone

function pops_argument
	mov 8(%rsp), %rax
	ret $8
end pops_argument

function pushes_argument
	push %rdi
	call pops_argument
	inc %rax
	ret
end pushes_argument

/* Returns the sum of the scratch registers, which its callee does not touch. */
function trusts_scratch_registers
	.irp register, rax, rcx, rdx, rsi, r8, r9, r10, r11
	mov %rdi, %\register
	inc %rdi
	.endr
	movq %rdi, %xmm15
	call touches_nothing
	movq %xmm15, %rdi
	.irp register, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	add %\register, %rax
	.endr
	ret
end trusts_scratch_registers

function touches_nothing
	nopl 0(%rax,%rax,1)
	ret
end touches_nothing

/* The handler in awkward.c knows the load by its address, and goes on at the other label. */
function fetches_safely
	.globl fetch_fault, fetch_failed
fetch_fault:
	mov (%rdi), %rax
	ret
fetch_failed:
	mov $-1, %rax
	ret
end fetches_safely

/* Returns the first bytes of its restartable sequence, where a patch for the `ret` would go. */
function ends_with_sequence
	mov 3f + 8(%rip), %rax
	movzwl (%rax), %eax
1:	mov %rdi, scratch(%rip)
2:	ret
	.pushsection __rseq_cs, "aw"
	.p2align 5
3:	.quad 0, 1b, 2b - 1b, 2b
	.popsection
end ends_with_sequence

function starts_with_avx512
	vpaddq sixty_four(%rip), %zmm31, %zmm30{%k1}
	ret
end starts_with_avx512

function uses_avx512
	vpbroadcastq %rdi, %zmm31
	kxnorw %k1, %k1, %k1
	call starts_with_avx512
	vextracti32x4 $3, %zmm30, %xmm0
	vmovq %xmm0, %rax
	vzeroupper
	ret
end uses_avx512

	.data
seven:	.quad 7
scratch:
	.quad 0
sixty_four:
	.quad 1, 2, 3, 4, 5, 6, 7, 8

	.section .note.GNU-stack, "", @progbits
