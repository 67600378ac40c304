/*
 * The files of a snapshot, as far as they load without KVM. The input picks a sound file and
 * damages it. Whatever then loads must also be safe to use.
 */
#include <fcntl.h>

#include "tests/fuzz/fuzz.h"
#include "tests/unit/vsock_guest.h"
#include "vmm/disk_layer.h"
#include "vmm/mem_layer.h"
#include "vmm/pages.h"
#include "vmm/virtio/blk.h"
#include "vmm/virtio/net.h"

#define TURNS_MAX 8 /* rings that overlap can keep a device busy for ever */
#define LAYER_PAGES 64

static void damage(int fd, struct choices *choices)
{
	struct error err;

	must(ftruncate(fd, (off_t)(choose_mostly(choices, file_size(fd)) % MiB(8))) == 0);
	while (choices->len > 0) {
		uint8_t offset = choose(choices, uint8_t), bytes[sizeof(uint64_t)];
		size_t len = BIT(choose_below(choices, 4));

		choose_bytes(choices, bytes, len);
		must(io_pwrite(fd, bytes, len, offset, &err));
	}
}

static struct virtio_device *new_disk(const struct virtio_host *host, struct error *err)
{
	return blk_new(
		host,
		disk_new(host->loop, file_with(NULL, 0), NULL, file_with(NULL, 0), MiB(1), err),
		err);
}

typedef struct virtio_device *device_maker(const struct virtio_host *host, struct error *err);

/* With requests waiting in each queue, for the clone to find. */
static struct driver *new_original(device_maker *make)
{
	struct driver *driver = driver_new(8);
	struct buffer request[] = { { driver_alloc(driver, 64), 64, false },
				    { driver_alloc(driver, KiB(4)), KiB(4), true } };
	struct error err;

	driver_start(driver, make(&driver->host, &err));
	for (unsigned i = 0; i < 4 * VIRTIO_QUEUES_MAX; i++)
		ring_add(&driver->ring[i % VIRTIO_QUEUES_MAX], request, ARRAY_LEN(request));
	return driver;
}

/* Returns the host's end of a new connection or wire, or -1 for a disk. */
static int attach(struct driver *driver, device_maker *make)
{
	int peer = -1;

	if (make == vsock_new)
		vsock_connect(driver->device, socket_pair(&peer), GUEST_PORT);
	if (make == net_new)
		peer = driver_plug_wire(driver);
	return peer;
}

static void load_device(struct choices *choices, device_maker *make)
{
	scoped(driver) *original = new_original(make);
	scoped(driver) *clone = driver_clone(original);
	int peer = attach(original, make);
	scoped_fd int fd = driver_save(original);
	struct error err;

	close_fd(&peer);
	damage(fd, choices);
	clone->device = make(&clone->host, &err);
	if (!driver_load(clone, fd, &err))
		return;
	peer = attach(clone, make);
	if (make == net_new) {
		must(write(peer, clone->mem.host, KiB(6)) > 0);
		virtio_pause(clone->device, false);
	}
	for (uint64_t offset = 0; offset < VIRTIO_MMIO_CONFIG; offset += sizeof(uint32_t))
		driver_read(clone, offset);
	driver_go(clone);
	for (int i = 0; i < TURNS_MAX && loop_turn(clone->host.loop, 0);)
		i++;
	close_fd(&peer);
}

/* Runs at the start, in the middle and at the very end. */
static int new_layer(void)
{
	static const uint32_t pages[] = { 0, 1, 5, 20, 21, 22, LAYER_PAGES - 1 };
	scoped_page_set set = { 0 };
	int fd = file_with(NULL, 0);
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(pages); i++)
		page_set_add(&set, pages[i], PAGE_WRITTEN);
	must(page_set_write(&set, fd, &err) && ftruncate(fd, (1 + LAYER_PAGES) * GUEST_PAGE) == 0);
	return fd;
}

static void load_memory(struct choices *choices)
{
	scoped_fd int fd = new_layer();
	scoped_page_set set = { 0 };
	struct guest_mem mem;
	struct error err;

	damage(fd, choices);
	must(guest_mem_init(&mem, LAYER_PAGES * GUEST_PAGE, GUEST_ADDR(21 * GUEST_PAGE),
			    GUEST_ADDR(GiB(4)), &err));
	if (page_set_read(&set, &mem, fd, &err)) {
		page_set_coarsen(&set, 1);
		must(set.count == 0 || (uint64_t)set.run->first + set.run->count <= LAYER_PAGES);
	}

	/* A page that is mapped past the end of the file would be a SIGBUS here. */
	scoped_page_set extents = { 0 };

	if (mem_layer_map(&mem, fd, &extents, &err))
		for (size_t page = 0; page < LAYER_PAGES; page++)
			(void)*(volatile uint8_t *)(mem.host + page * GUEST_PAGE);
	guest_mem_release(&mem);
}

/* What is sent here is less than a socket holds. */
static int file_from(int sock)
{
	char bytes[KiB(64)];
	ssize_t len = read(sock, bytes, sizeof(bytes));

	must(len > 0);
	return file_with(bytes, (size_t)len);
}

/* Its pages are those that the set has: the pagemap shows none. */
static int new_delta(const struct guest_mem *mem)
{
	struct mem_delta delta = mem_delta_new(mem);
	scoped_fd int pagemap_fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	scoped_fd int other = -1;
	scoped_fd int sock = socket_pair(&other);
	scoped_state state = { 0 };
	struct error err;

	bitmap_set(&delta.pages, 0, 1, true);
	bitmap_set(&delta.pages, LAYER_PAGES - 5, 5, true);
	state_begin_save(&state);
	must(mem_delta_save(&delta, pagemap_fd, &state, sock, &err));
	mem_delta_release(&delta);
	return file_from(other);
}

static void load_delta(struct choices *choices)
{
	scoped_state state = { 0 };
	struct guest_mem mem;
	struct error err;

	must(guest_mem_init(&mem, LAYER_PAGES * GUEST_PAGE, GUEST_ADDR(21 * GUEST_PAGE),
			    GUEST_ADDR(GiB(4)), &err));

	struct mem_delta delta = mem_delta_new(&mem);
	scoped_fd int fd = new_delta(&mem);
	bool share = choose_below(choices, 2);

	damage(fd, choices);
	if (mem_delta_load(&delta, fd, share, &state, &err))
		for (size_t page = 0; page < LAYER_PAGES; page++)
			(void)*(volatile uint8_t *)(mem.host + page * GUEST_PAGE);
	mem_delta_release(&delta);
	guest_mem_release(&mem);
}

static bool read_anything(void *context, uint64_t block, uint64_t count, uint8_t *data,
			  struct error *err)
{
	(void)context;
	(void)err;
	pattern_fill(data, count * DISK_BLOCK, block);
	return true;
}

static void load_disk_layer(struct choices *choices)
{
	static const struct layer_key key;
	scoped_bitmap blocks = bitmap_new(2 * LAYER_PAGES);
	scoped_bitmap listed = bitmap_new(LAYER_PAGES);
	scoped_fd int other = -1;
	scoped_fd int sock = socket_pair(&other);
	struct error err;

	bitmap_set(&blocks, choose_below(choices, 2 * LAYER_PAGES - 2), 2, true);
	must(disk_layer_save(&blocks, read_anything, NULL, &key, sock, &err));

	int fd = file_from(other);

	damage(fd, choices);

	scoped(disk_layer) *layer = disk_layer_open(fd, &key, LAYER_PAGES, &err);

	if (layer)
		disk_layer_list(layer, &listed);
	must(!layer || bitmap_count(&listed) == 2);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	forbid_io_uring();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	enum { VSOCK, DISK, NIC, MEMORY, DELTA, DISK_LAYER, FILES };
	static device_maker *const makers[] = { vsock_new, new_disk, net_new };
	struct choices choices = { data, len };
	unsigned file = choose_below(&choices, FILES);

	if (file == MEMORY)
		load_memory(&choices);
	else if (file == DELTA)
		load_delta(&choices);
	else if (file == DISK_LAYER)
		load_disk_layer(&choices);
	else
		load_device(&choices, makers[file]);
	return 0;
}
