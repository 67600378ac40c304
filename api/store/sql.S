/* The SQL files, built in as strings. A migration that has been released never changes. */

#define SUBJECTS core, workspaces, vault, sandboxes
#define MIGRATIONS 001, 002, 003, 004, 005, 006

	.section .rodata
	.globl	sql_queries
sql_queries:
.irp	subject, SUBJECTS
	.incbin	"api/store/queries/\subject\().sql"
.endr
	.byte	0
.irp	number, MIGRATIONS
migration_\number:
	.incbin	"api/store/migrations/\number\().sql"
	.byte	0
.endr

	.section .data.rel.ro, "aw"
	.globl	sql_migrations
	.balign	8
sql_migrations:
.irp	number, MIGRATIONS
	.dc.a	migration_\number
.endr
	.dc.a	0

	.section .note.GNU-stack, "", @progbits
