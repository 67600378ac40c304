#!/usr/bin/env bash
# Builds the guest kernel from the fragments beside this script.
#
# Usage: build.sh DEST
# KERNEL_SOURCE names a source tree to use in place of Debian's linux-source-6.12.
set -euo pipefail
shopt -s inherit_errexit
here=$(dirname "$(realpath "$0")")
# shellcheck source=setup/lib.sh
. "$here/../setup/lib.sh"

tree=${KERNEL_SOURCE:+$(realpath -m "$KERNEL_SOURCE")}

inputs() {
	cat "$here"/*.config "$here/build.sh"
	if [ -n "$tree" ]; then
		find "$tree" -name .git -prune -o -type f -printf '%p %s %T@\n' | LC_ALL=C sort
	fi
}

unpack_debian_source() {
	say "kernel: fetching linux-source-6.12" 2>&3
	debian_apt apt-get download linux-source-6.12
	mkdir linux
	dpkg-deb --fsys-tarfile linux-source-6.12_*.deb |
		tar -xO ./usr/src/linux-source-6.12.tar.xz | xz -d -T0 |
		tar -x --strip-components=1 -C linux
	tree=$PWD/linux
}

kbuild() {
	env -u MAKEFLAGS -u MAKELEVEL -u CC -u CFLAGS -u LDFLAGS \
		KBUILD_BUILD_USER=mayfly KBUILD_BUILD_HOST=mayfly make -C "$tree" O="$PWD/obj" "$@"
}

show_progress() {
	local line files=0
	while IFS= read -r line; do
		echo "$line"
		if [[ $line == '  CC '* ]] && ((++files % 100 == 0)); then
			say "kernel: compiled $files of about 950 files" 2>&3
		fi
	done
}

build() {
	[ -n "$tree" ] || unpack_debian_source
	cat "$here"/*.config >wanted.config
	kbuild KCONFIG_ALLCONFIG="$PWD/wanted.config" allnoconfig
	"$here/check.sh" wanted.config obj/.config
	say "kernel: compiling, once; 5 to 8 minutes on two cores" 2>&3
	kbuild -j"$(nproc)" vmlinux | show_progress
	strip -o "$1/vmlinux" obj/vmlinux
	cp obj/.config "$1/config"
}

[ -z "$tree" ] || [ -f "$tree/Kconfig" ] || die "KERNEL_SOURCE: $tree is not a Linux source tree"
entry=$(cached kernel "$(inputs | cache_key)" build)
publish "$entry/vmlinux" "$1"
