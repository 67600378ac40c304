/*
 * A guest that does a few things which Linux cannot do without, and which software imitations of
 * KVM get wrong. If all is well it writes 42 to port 0xf4. It runs at any address below 64 KiB.
 */
	.section .rodata
	.globl trial_guest_start, trial_guest_end
	.balign 16
trial_guest_start:
	/* A breakpoint, through a gate. */
	lea	idt(%rip), %rax
	mov	%rax, idt_pointer + 2(%rip)
	lea	on_breakpoint(%rip), %rax
	mov	%ax, breakpoint_gate(%rip)
	lidt	idt_pointer(%rip)
	xor	%ebx, %ebx
	int3

	/* Swaps the handler's RBX into memory. */
	xor	%eax, %eax
	xor	%edx, %edx
	lock cmpxchg16b result(%rip)

	mov	result(%rip), %al
	out	%al, $0xf4
	ud2

on_breakpoint:
	mov	$42, %ebx
	iretq

	.balign 16
result:
	.quad	0, 0
idt:
	.skip	3 * 16
breakpoint_gate:
	.word	0, 0x10, 0x8e00, 0, 0, 0, 0, 0
idt_pointer:
	.word	idt_pointer - idt - 1
	.quad	0
trial_guest_end:

	.section .note.GNU-stack, "", @progbits
