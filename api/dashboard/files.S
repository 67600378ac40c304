/* The page's files, built in as a table. rules.mk defines FILES, and says where to find them. */

	.section .data.rel.ro, "aw"
	.globl	dashboard_files
	.balign	8
dashboard_files:
.irp	name, FILES
	.pushsection .rodata
1:	.asciz	"\name"
2:	.incbin	"\name"
3:
	.popsection
	.dc.a	1b, 2b, 3b - 2b
.endr
	.dc.a	0, 0, 0

	.section .note.GNU-stack, "", @progbits
