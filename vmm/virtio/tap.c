#include "vmm/virtio/tap.h"

#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <sys/ioctl.h>

#include "common/io.h"

static const struct {
	unsigned to_guest, from_guest;
	unsigned flag;
} offloads[] = {
	{ VIRTIO_NET_F_GUEST_CSUM, VIRTIO_NET_F_CSUM, TUN_F_CSUM },
	{ VIRTIO_NET_F_GUEST_TSO4, VIRTIO_NET_F_HOST_TSO4, TUN_F_TSO4 },
	{ VIRTIO_NET_F_GUEST_TSO6, VIRTIO_NET_F_HOST_TSO6, TUN_F_TSO6 },
};

uint64_t tap_features(void)
{
	uint64_t features = 0;

	for (size_t i = 0; i < ARRAY_LEN(offloads); i++)
		features |= BIT(offloads[i].to_guest) | BIT(offloads[i].from_guest);
	return features;
}

bool tap_prepare(int fd, struct error *err)
{
	int header_len = sizeof(struct virtio_net_hdr_v1);

	io_set_nonblocking(fd);
	return (ioctl(fd, TUNSETVNETHDRSZ, &header_len) == 0 &&
		ioctl(fd, TUNSETOFFLOAD, 0L) == 0) ||
	       fail_errno(err, "a network interface is not a TAP");
}

/* Segments need checksums. If the host refuses, it goes on doing the work itself. */
void tap_offload(int fd, uint64_t features)
{
	unsigned long flags = 0;

	for (size_t i = 0; i < ARRAY_LEN(offloads); i++)
		if (features & BIT(offloads[i].to_guest))
			flags |= offloads[i].flag;
	ioctl(fd, TUNSETOFFLOAD, flags & TUN_F_CSUM ? flags : 0);
}
