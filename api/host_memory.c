#include "api/host_memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "common/io.h"
#include "common/scope.h"

#define UNIFIED "0::"

static uint64_t limit_of(const char *cgroup)
{
	scoped_heap char *path = xasprintf("/sys/fs/cgroup%s/memory.max", cgroup);
	scoped_buf text = { 0 };
	struct error ignored;

	io_read_file(AT_FDCWD, path, KiB(4), &text, &ignored);

	uint64_t limit = strtoull(buf_text(&text), NULL, 10); /* 0 for "max" */

	return limit ? limit : UINT64_MAX;
}

uint64_t host_memory_bytes(void)
{
	scoped_buf cgroups = { 0 };
	struct sysinfo machine;
	struct error ignored;

	sysinfo(&machine);
	io_read_file(AT_FDCWD, "/proc/self/cgroup", KiB(64), &cgroups, &ignored);

	uint64_t bytes = machine.totalram * machine.mem_unit;
	char *line = strstr(buf_text(&cgroups), UNIFIED "/");

	for (char *end = line ? strchrnul(line, '\n') : NULL; end; end = strrchr(line, '/')) {
		*end = '\0';

		uint64_t limit = limit_of(line + strlen(UNIFIED));

		bytes = MIN(bytes, limit);
	}
	return bytes;
}
