/* The API's description, built into the daemon so that it always matches. */
	.section .rodata
	.globl openapi_start, openapi_end
openapi_start:
	.incbin "api/openapi.yaml"
openapi_end:

	.section .note.GNU-stack, "", @progbits
