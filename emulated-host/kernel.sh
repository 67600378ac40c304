#!/usr/bin/env bash
# Takes the emulated host's kernel, and the modules listed beside this script, from Debian's
# package. The package is unpacked, never installed.
#
# Usage: kernel.sh KERNEL_DEST MODULES_DEST
set -euo pipefail
shopt -s inherit_errexit
here=$(dirname "$(realpath "$0")")
# shellcheck source=setup/lib.sh
. "$here/../setup/lib.sh"

metapackage=linux-image-6.12-amd64
mapfile -t modules < <(sed -E '/^(#|$)/d' "$here/modules")

unpack_package() {
	local package patterns=("${modules[@]/#/*/}")
	package=$(debian_apt apt-cache depends "$metapackage" | sed -n 's/^ *Depends: //p')
	debian_apt apt-get download "$package"
	mkdir package
	dpkg-deb --fsys-tarfile ./*.deb |
		tar -x -C package --wildcards --transform='s|.*/||' '*/vmlinuz-*' "${patterns[@]/%/.ko.xz}"
}

# Prints the 32-bit field at an offset of a file.
field() {
	od -An -tu4 -j "$(($2))" -N4 "$1"
}

# An emulated CPU is slow to decompress, so QEMU gets the ELF file from inside the bzImage. The
# offsets are from the kernel's Documentation/arch/x86/boot.rst. The payload ends with its own size.
unpack_kernel() {
	local setup_sectors=$(($(field "$1" 0x1f1) & 0xff))
	local start=$(((setup_sectors + 1) * 512 + $(field "$1" 0x248)))
	local length=$(($(field "$1" 0x24c) - 4))
	dd if="$1" iflag=skip_bytes,count_bytes skip="$start" count="$length" bs=1M | zstd -d >"$2"
}

# It is also slow to check signatures and parse type information, so the modules lose both.
pack_modules() {
	local i
	mkdir modules
	for i in "${!modules[@]}"; do
		xz -d "package/${modules[i]}.ko.xz"
		objcopy --strip-debug --remove-section=.BTF "package/${modules[i]}.ko" \
			"$(printf 'modules/%02d-%s.ko' "$i" "${modules[i]}")"
	done
	find modules | cpio --quiet -o -H newc -R 0:0 >"$1"
}

build() {
	say "emulated-host: fetching $metapackage" 2>&3
	unpack_package
	unpack_kernel package/vmlinuz-* "$1/kernel"
	pack_modules "$1/modules.cpio"
}

entry=$(cached emulated-host "$(cat "$here/modules" "$here/kernel.sh" | cache_key)" build)
publish "$entry/kernel" "$1"
publish "$entry/modules.cpio" "$2"
