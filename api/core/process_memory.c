#include "api/core/process_memory.h"

#include <fcntl.h>
#include <string.h>

#include "common/io.h"
#include "common/scope.h"

/* The file has its size, its resident pages, and those of them that files back. */
struct process_memory process_memory(pid_t pid)
{
	scoped_heap char *path = xasprintf("/proc/%d/statm", pid);
	uint64_t page = (uint64_t)getpagesize();
	scoped_buf text = { 0 };
	struct error ignored;

	if (!io_read_file(AT_FDCWD, path, KiB(1), &text, &ignored) || text.len == 0)
		return (struct process_memory){ 0 };

	char *rest = strchrnul(text.data, ' ');
	uint64_t resident = strtoull(rest, &rest, 10), shared = strtoull(rest, NULL, 10);

	return (struct process_memory){ resident * page,
					(resident - MIN(shared, resident)) * page };
}
