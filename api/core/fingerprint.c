#include "api/core/fingerprint.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "common/scope.h"

static const char *const cpu_facts[] = { "vendor_id", "cpu family", "model",
					 "stepping",  "microcode",  "flags" };

void fingerprint_add_host(struct buf *fingerprint)
{
	FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
	scoped_heap char *line = NULL;
	size_t capacity = 0;
	struct utsname kernel;

	uname(&kernel);
	buf_add_text(fingerprint, kernel.release);
	if (!cpuinfo)
		return;
	while (getline(&line, &capacity, cpuinfo) > 1) /* a blank line ends the first CPU */
		for (size_t i = 0; i < ARRAY_LEN(cpu_facts); i++)
			if (starts_with(line, cpu_facts[i]))
				buf_add_text(fingerprint, line);
	fclose(cpuinfo);
}

void fingerprint_add_file(struct buf *fingerprint, const struct stat *file)
{
	buf_add(fingerprint, &file->st_size, sizeof(file->st_size));
	buf_add(fingerprint, &file->st_mtim, sizeof(file->st_mtim));
}
