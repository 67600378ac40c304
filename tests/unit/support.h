/* Small things that unit tests and fuzz targets share. */
#pragma once

#include "common/io.h"
#include "common/scope.h"

/* How long a test waits for what must happen. */
#define PATIENCE SECONDS(20)

/* Aborts unless `condition` holds. For fixtures and fuzz targets, where cmocka is not at hand. */
#define must(condition) ((condition) ? (void)0 : must_failed(#condition, __FILE__, __LINE__))

_Noreturn void must_failed(const char *condition, const char *file, int line);

/* A file in memory that holds `bytes`, to be read from its start. */
int file_with(const void *bytes, size_t len);
uint64_t file_size(int fd);

/* Connected stream sockets that do not block. Returns one, and puts the other in `*other`. */
int socket_pair(int *other);

/* Whether poll() reports `event` on `fd` right now. */
bool fd_shows(int fd, short event);

/* Makes this thread, for good, one on a host that forbids io_uring. */
void forbid_io_uring(void);

/* A number below `bound`. The same seed gives the same numbers everywhere. */
uint32_t random_below(uint64_t *seed, uint64_t bound);

/* Part of an endless pattern in which bytes that are lost, repeated or moved stand out. */
void pattern_fill(void *bytes, size_t len, uint64_t offset);
bool pattern_matches(const void *bytes, size_t len, uint64_t offset);
