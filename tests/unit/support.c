#include "tests/unit/support.h"

#include <poll.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

void must_failed(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
	abort();
}

int file_with(const void *bytes, size_t len)
{
	int fd = memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct error err;

	must(fd >= 0 && io_pwrite(fd, bytes, len, 0, &err));
	return fd;
}

uint64_t file_size(int fd)
{
	struct stat info;

	must(fstat(fd, &info) == 0);
	return (uint64_t)info.st_size;
}

int socket_pair(int *other)
{
	int ends[2];

	must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
	*other = ends[1];
	return ends[0];
}

bool fd_shows(int fd, short event)
{
	struct pollfd watched = { .fd = fd, .events = event };

	return poll(&watched, 1, 0) == 1 && (watched.revents & event);
}

void forbid_io_uring(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	must(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(io_uring_setup), 0) == 0);
	must(seccomp_load(filter) == 0);
	seccomp_release(filter);
}

/* Knuth's linear congruential generator, of which the high bits are good. */
uint32_t random_below(uint64_t *seed, uint64_t bound)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)((*seed >> 32) % bound);
}

static uint8_t pattern_at(uint64_t offset)
{
	return (uint8_t)(offset % 251 + offset / 65521);
}

void pattern_fill(void *bytes, size_t len, uint64_t offset)
{
	for (size_t i = 0; i < len; i++)
		((uint8_t *)bytes)[i] = pattern_at(offset + i);
}

bool pattern_matches(const void *bytes, size_t len, uint64_t offset)
{
	for (size_t i = 0; i < len; i++)
		if (((const uint8_t *)bytes)[i] != pattern_at(offset + i))
			return false;
	return true;
}
