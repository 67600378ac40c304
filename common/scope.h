/*
 * The one way to release a resource on every path: tie it to a variable's scope.
 *
 *	scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
 *	scoped(frame_reader) *reader = frame_reader_new(fd);
 *	...
 *	return take(reader);
 */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* Lets `struct name` be scoped(name). `release` is not called on NULL. */
#define DEFINE_SCOPED(name, release) \
	static inline void scope_end_##name(struct name **ptr) \
	{ \
		if (*ptr) \
			release(*ptr); \
	} \
	struct name

#define scoped(name) __attribute__((cleanup(scope_end_##name))) struct name
#define scoped_fd __attribute__((cleanup(close_fd)))
#define scoped_heap __attribute__((cleanup(scope_end_heap)))

/* Holds `mutex` until the end of the block. */
#define scoped_lock(mutex) \
	__typeof__(mutex) scope_lock __attribute__((cleanup(scope_end_lock), unused)) = \
		(pthread_mutex_lock(mutex), (mutex))

/* Moves a pointer out of its variable, which becomes NULL. */
#define take(ptr) \
	({ \
		__typeof__(ptr) taken = (ptr); \
		(ptr) = NULL; \
		taken; \
	})

/* Moves a descriptor out of its variable, which becomes -1. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* Closes `*fd` unless it is -1, and makes it so. Keeps errno. */
static inline void close_fd(int *fd)
{
	int saved_errno = errno;

	if (*fd >= 0)
		close(take_fd(fd));
	errno = saved_errno;
}

static inline void scope_end_heap(void *ptr)
{
	free(*(void **)ptr);
}

static inline void scope_end_lock(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}
