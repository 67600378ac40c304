/* The SQL files, built in as strings. A migration that has been released never changes. */
.macro	text name, path
\name:
	.incbin	"\path"
	.byte	0
.endm

	.section .rodata
	.globl	sql_queries
	text	sql_queries, api/store/queries.sql
	text	migration_1, api/store/migrations/001.sql

	.section .data.rel.ro, "aw"
	.globl	sql_migrations
	.balign	8
sql_migrations:
	.dc.a	migration_1
	.dc.a	0

	.section .note.GNU-stack, "", @progbits
