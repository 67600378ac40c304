#include "api/store/master_key.h"

#include <fcntl.h>
#include <libgen.h>
#include <sodium.h>
#include <stdio.h>

#include "common/io.h"
#include "common/scope.h"

bool master_key_read(const char *path, struct cipher_key *key, struct error *err)
{
	scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
	char more;

	if (fd < 0)
		return fail_errno(err, "cannot open the master key %s", path);
	return (io_read(fd, key, sizeof(*key), WAIT_FOREVER, err) && read(fd, &more, 1) == 0) ||
	       fail(err,
		    "the master key %s must be exactly %zu bytes, as from `head -c %zu "
		    "/dev/urandom`",
		    path, sizeof(*key), sizeof(*key));
}

bool master_key_make(const char *path, struct error *err)
{
	if (access(path, F_OK) == 0)
		return true;

	scoped_heap char *partial = xasprintf("%s.partial", path);
	scoped_fd int fd = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct cipher_key key;

	random_fill(&key, sizeof(key));

	bool written = fd >= 0 && write(fd, &key, sizeof(key)) == sizeof(key) && fsync(fd) == 0 &&
		       rename(partial, path) == 0;
	scoped_fd int dir_fd = written ? open(dirname(partial), O_RDONLY | O_CLOEXEC) : -1;

	sodium_memzero(&key, sizeof(key));
	return (dir_fd >= 0 && fsync(dir_fd) == 0) || fail_errno(err, "cannot make %s", path);
}
