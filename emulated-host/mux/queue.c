#include "emulated-host/mux/queue.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

void mux_queue_drop(struct mux_queue *queue, size_t len)
{
	queue->taken += len;

	size_t left = mux_queue_len(queue);

	/* Never moving more than was dropped keeps the cost per byte constant. */
	if (queue->taken > 0 && queue->taken >= left) {
		memcpy(queue->buf.data, mux_queue_front(queue), left);
		buf_truncate(&queue->buf, left);
		queue->taken = 0;
	}
}

bool mux_queue_write(struct mux_queue *queue, int fd)
{
	while (mux_queue_len(queue) > 0) {
		ssize_t put = write(fd, mux_queue_front(queue), mux_queue_len(queue));

		if (put < 0)
			return errno == EAGAIN;
		mux_queue_drop(queue, (size_t)put);
	}
	return true;
}
