#include "vmm/virtio/balloon.h"

#include <linux/virtio_balloon.h>
#include <linux/virtio_ids.h>
#include <sys/timerfd.h>

/*
 * The queues of the features that the driver took come next: statistics, then reports. Linux
 * numbers them without gaps, whatever section 5.5.2 says.
 */
enum { QUEUE_INFLATE, QUEUE_DEFLATE, QUEUE_OPTIONAL, QUEUE_COUNT = QUEUE_OPTIONAL + 2 };

#define STATISTICS_MAX 64 /* in one buffer */

struct balloon {
	struct virtio_device device;
	struct virtio_balloon_config config;
	struct mem_delta *delta;

	/* The guest refills its buffer of statistics when it gets that back. */
	struct watch timer; /* -1 without statistics */
	uint32_t interval_seconds;
	bool is_due;
	struct {
		uint16_t is_held, head;
		uint32_t padding;
		uint64_t known, value[VMM_BALLOON_TAGS];
	} statistics;
};

static struct balloon *balloon_of(struct virtio_device *device)
{
	return container_of(device, struct balloon, device);
}

static unsigned queues_in_use(const struct virtio_device *device)
{
	return QUEUE_OPTIONAL + (unsigned)virtio_agreed(device, VIRTIO_BALLOON_F_STATS_VQ) +
	       (unsigned)virtio_agreed(device, VIRTIO_BALLOON_F_REPORTING);
}

/* By insertion, since glibc's qsort() makes a system call that the jail forbids. */
static void sort_pages(uint32_t *page, size_t count)
{
	for (size_t sorted = 1; sorted < count; sorted++) {
		uint32_t next = page[sorted];
		size_t at = sorted;

		for (; at > 0 && page[at - 1] > next; at--)
			page[at] = page[at - 1];
		page[at] = next;
	}
}

/* Sorted into runs, since each costs a system call and a flush of the guest's TLB. */
static void inflate(struct balloon *balloon, struct virtq_chain *chain)
{
	uint32_t page[BALLOON_REQUEST_PAGES];
	size_t count = MIN(chain->readable.len / sizeof(*page), ARRAY_LEN(page));

	span_read(&chain->readable, page, count * sizeof(*page));
	sort_pages(page, count);
	for (size_t first = 0, end = 1; first < count; first = end++) {
		while (end < count && page[end] == page[end - 1] + 1)
			end++;

		size_t len = (end - first) * GUEST_PAGE;
		uint8_t *run = guest_mem_view(balloon->device.host.mem,
					      GUEST_ADDR(page[first] * GUEST_PAGE), len);

		if (run)
			mem_delta_forget(balloon->delta, run, len);
	}
}

/* The guest's next touch brings a page back. */
static void deflate(struct balloon *balloon, struct virtq_chain *chain)
{
	(void)balloon;
	(void)chain;
}

static void forget_reported(struct balloon *balloon, struct virtq_chain *chain)
{
	for (unsigned i = 0; i < chain->writable.end; i++)
		mem_delta_forget(balloon->delta, chain->writable.piece[i].iov_base,
				 chain->writable.piece[i].iov_len);
}

static bool take_request(struct balloon *balloon, unsigned index,
			 void (*serve)(struct balloon *balloon, struct virtq_chain *chain))
{
	struct virtq *queue = &balloon->device.queue[index];
	struct virtq_chain chain;

	if (!virtq_pop(queue, &chain))
		return false;
	serve(balloon, &chain);
	virtq_push(queue, chain.head, 0);
	return true;
}

static void exchange_statistics(struct balloon *balloon)
{
	struct virtq *queue = &balloon->device.queue[QUEUE_OPTIONAL];
	struct virtio_balloon_stat told;
	struct virtq_chain chain;

	if (balloon->is_due && balloon->statistics.is_held) {
		virtq_push(queue, balloon->statistics.head, 0);
		balloon->statistics.is_held = false;
	}
	balloon->is_due = false;
	if (balloon->statistics.is_held || !virtq_pop(queue, &chain))
		return;
	balloon->statistics.is_held = true;
	balloon->statistics.head = chain.head;
	for (int i = 0; i < STATISTICS_MAX && span_read(&chain.readable, &told, sizeof(told)); i++)
		if (told.tag < VMM_BALLOON_TAGS) {
			balloon->statistics.known |= BIT(told.tag);
			balloon->statistics.value[told.tag] = told.val;
		}
}

/* One report can cover all of RAM, so that is a turn's budget. */
static bool work(struct virtio_device *device)
{
	struct balloon *balloon = balloon_of(device);
	bool took = take_request(balloon, QUEUE_INFLATE, inflate);

	took |= take_request(balloon, QUEUE_DEFLATE, deflate);
	if (virtio_agreed(device, VIRTIO_BALLOON_F_STATS_VQ))
		exchange_statistics(balloon);
	if (virtio_agreed(device, VIRTIO_BALLOON_F_REPORTING))
		took |= take_request(balloon, queues_in_use(device) - 1, forget_reported);
	return took;
}

static void timer_rang(struct watch *timer, uint32_t events)
{
	struct balloon *balloon = container_of(timer, struct balloon, timer);
	uint64_t rings;

	(void)events;
	balloon->is_due |= read(timer->fd, &rings, sizeof(rings)) > 0;
	virtio_serve(&balloon->device);
}

static void write_config(struct virtio_device *device, uint64_t offset, uint32_t value)
{
	if (offset == offsetof(struct virtio_balloon_config, actual))
		balloon_of(device)->config.actual = value;
}

static void reset(struct virtio_device *device)
{
	balloon_of(device)->statistics.is_held = false;
}

static bool transfer(struct virtio_device *device, struct state *state, struct error *err)
{
	struct balloon *balloon = balloon_of(device);

	(void)err;
	state_field(state, balloon->config.num_pages);
	state_field(state, balloon->config.actual);
	state_field(state, balloon->statistics);
	return true;
}

static void balloon_free(struct virtio_device *device)
{
	loop_close(device->host.loop, &balloon_of(device)->timer);
	free(balloon_of(device));
}

static const struct virtio_kind balloon_kind = {
	.name = "balloon",
	.id = VIRTIO_ID_BALLOON,
	.queue_count = QUEUE_COUNT,
	.queues_in_use = queues_in_use,
	.work = work,
	.write_config = write_config,
	.reset = reset,
	.transfer = transfer,
	.free = balloon_free,
};

static bool add_timer(struct balloon *balloon, struct error *err)
{
	balloon->timer.fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (balloon->timer.fd < 0)
		return fail_errno(err, "cannot make a timer");
	return loop_add(balloon->device.host.loop, &balloon->timer, EPOLLIN, err);
}

/* Setting a timer restarts it, so frequent changes of the target would starve the statistics. */
static void set_interval(struct balloon *balloon, uint32_t seconds)
{
	struct timespec interval = { .tv_sec = seconds };

	if (seconds != balloon->interval_seconds)
		timerfd_settime(balloon->timer.fd, 0, &(struct itimerspec){ interval, interval },
				NULL);
	balloon->interval_seconds = seconds;
}

struct virtio_device *balloon_new(const struct virtio_host *host, struct mem_delta *delta,
				  const struct vmm_balloon *setting, struct error *err)
{
	struct balloon *balloon = NEW(struct balloon);
	struct virtio_device *device = &balloon->device;

	balloon->delta = delta;
	balloon->timer = (struct watch){ -1, timer_rang };
	if (!virtio_init(device, &balloon_kind, host, err) ||
	    (setting->statistics_seconds && !add_timer(balloon, err)) ||
	    !balloon_tune(device, setting, err)) {
		virtio_free(device);
		return NULL;
	}
	device->features |= (setting->deflates_on_oom ? BIT(VIRTIO_BALLOON_F_DEFLATE_ON_OOM) : 0) |
			    (setting->statistics_seconds ? BIT(VIRTIO_BALLOON_F_STATS_VQ) : 0) |
			    (setting->reports_free_pages ? BIT(VIRTIO_BALLOON_F_REPORTING) : 0);
	device->config = &balloon->config;
	device->config_len = sizeof(balloon->config);
	return device;
}

bool balloon_tune(struct virtio_device *device, const struct vmm_balloon *setting,
		  struct error *err)
{
	struct balloon *balloon = balloon_of(device);
	uint32_t pages = (uint32_t)(MiB(setting->target_mib) / GUEST_PAGE);

	if (MiB(setting->target_mib) > device->host.mem->len)
		return fail(err, "the balloon's target is more than the VM's memory");
	if ((setting->statistics_seconds > 0) != (balloon->timer.fd >= 0))
		return fail(err, "the balloon's statistics cannot be turned on or off after boot");
	set_interval(balloon, setting->statistics_seconds);
	virtio_change_config(device, &balloon->config.num_pages, &pages, sizeof(pages));
	return true;
}

struct vmm_balloon_statistics balloon_statistics(struct virtio_device *device)
{
	scoped_lock(&device->registers_lock);
	const struct balloon *balloon = balloon_of(device);
	struct vmm_balloon_statistics all = { balloon->config.num_pages, balloon->config.actual,
					      .known = balloon->statistics.known };

	for (size_t tag = 0; tag < VMM_BALLOON_TAGS; tag++)
		all.value[tag] = balloon->statistics.value[tag];
	return all;
}
