#include "vmm/x86/command_line.h"

#include <ctype.h>
#include <string.h>

#include "common/scope.h"
#include "vmm/arch.h"
#include "vmm/virtio/mmio.h"

static bool ends_word(char next)
{
	return next == '\0' || isspace((unsigned char)next);
}

/* As next_arg() in Linux's lib/cmdline.c has it, quotes keep spaces within a word. */
static size_t len_for_kernel(const char *line)
{
	bool is_quoted = false;
	size_t at = 0;

	for (; line[at]; at++) {
		is_quoted ^= line[at] == '"';
		if (!is_quoted && (at == 0 || ends_word(line[at - 1])) &&
		    starts_with(line + at, "--") && ends_word(line[at + 2]))
			break;
	}
	return at;
}

void command_line_build(struct buf *line, const char *given, unsigned device_count)
{
	size_t len = len_for_kernel(given);

	buf_add(line, given, len);
	for (unsigned i = 0; i < device_count; i++) {
		struct device_slot slot = board_slot(BOARD_PC, i);
		scoped_heap char *word =
			xasprintf(" virtio_mmio.device=%luK@%#lx:%u", VIRTIO_MMIO_BYTES / KiB(1),
				  slot.addr.raw, slot.irq);

		buf_add_text(line, word);
	}
	if (given[len])
		buf_add_text(line, " ");
	buf_add_text(line, given + len);
}
