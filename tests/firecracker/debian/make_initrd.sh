#!/bin/sh
# Runs inside a new Debian system. Emulated hosts are slow, so the initrd has only the modules that
# it needs, and is not compressed.
#
# Usage: make_initrd.sh UNPACKED_KERNEL DEST
set -eu
version=$(ls "$1/lib/modules")

cp -r "$1"/boot/* /boot
mv "$1/lib/modules" /lib
depmod "$version"
printf '%s\n' virtio_mmio virtio_blk >>/etc/initramfs-tools/modules
printf '%s\n' MODULES=list RESUME=none FSTYPE=ext4 >/etc/initramfs-tools/conf.d/small
mkinitramfs -c gzip -o /tmp/initrd.gz "$version"
gzip -d </tmp/initrd.gz >"$2"
