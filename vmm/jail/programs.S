/* The seccomp filters that compile.c has made of rules.c. */

.macro program name, file
	.balign 8
	.globl \name, \name\()_end
\name:
	.incbin "\file"
\name\()_end:
.endm

	.section .rodata
	program jail_device_program, DEVICE_PROGRAM
	program jail_vcpu_program, VCPU_PROGRAM
	program jail_described_program, DESCRIBED_PROGRAM

	.section .note.GNU-stack, "", @progbits
