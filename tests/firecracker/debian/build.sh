#!/usr/bin/env bash
# Makes what somebody would bring who runs Debian: its cloud kernel as it is shipped, an initrd from
# its initramfs-tools, and an ext4 root. The kernel's package is unpacked, never installed.
#
# Usage: build.sh DEST    which gets vmlinuz, vmlinux, initrd and root.ext4
set -euo pipefail
shopt -s inherit_errexit
here=$(dirname "$(realpath "$0")")
# shellcheck source=setup/lib.sh
. "$here/../../../setup/lib.sh"

download() {
	local kernel
	kernel=$(debian_apt apt-cache depends linux-image-cloud-amd64 | sed -n 's/^ *Depends: //p')
	debian_apt apt-get download "$kernel" busybox-static
	dpkg-deb --extract linux-image-*.deb kernel
	dpkg-deb --extract busybox-static_*.deb root
}

# mmdebstrap takes a user namespace unless it is root, and reads none of the host's apt settings.
make_initrd() {
	debian_sources >sources.list
	apt-config dump Acquire::{http,https} >apt.conf
	cp "$here/make_initrd.sh" .
	# shellcheck disable=SC2016 # It is mmdebstrap that sets the hook's $1.
	mmdebstrap --variant=essential --include=initramfs-tools-core --aptopt="$PWD/apt.conf" \
		--customize-hook='copy-in kernel make_initrd.sh /tmp' \
		--customize-hook='chroot "$1" sh /tmp/make_initrd.sh /tmp/kernel /tmp/initrd' \
		--customize-hook='download /tmp/initrd initrd' \
		"$DEBIAN_SUITE" /dev/null - <sources.list
	mv initrd "$1"
}

make_root() {
	mkdir root/{dev,proc,run,sbin,sys}
	install "$here/init.sh" root/sbin/init
	mkfs.ext4 -q -d root "$1" 32M
}

# The offsets are from the kernel's Documentation/arch/x86/boot.rst.
unpack_kernel() {
	local sectors start
	sectors=$(od -An -tu1 -j $((0x1f1)) -N1 "$1")
	start=$(((sectors + 1) * 512 + $(od -An -tu4 -j $((0x248)) -N4 "$1")))
	dd if="$1" iflag=skip_bytes,count_bytes skip="$start" bs=1M \
		count=$(($(od -An -tu4 -j $((0x24c)) -N4 "$1") - 4)) | lz4 -d >"$2"
}

build() {
	say "debian-guest: fetching the cloud kernel, and making its initrd; about a minute" 2>&3
	download
	cp kernel/boot/vmlinuz-* "$1/vmlinuz"
	unpack_kernel "$1/vmlinuz" "$1/vmlinux"
	make_root "$1/root.ext4"
	make_initrd "$1/initrd"
}

entry=$(cached debian-guest "$(cat "$here"/* | cache_key)" build)
for file in "$entry"/*; do
	publish "$file" "$1/${file##*/}"
done
