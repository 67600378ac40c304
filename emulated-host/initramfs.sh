#!/usr/bin/env bash
# Packs the emulated host's initramfs. The kernel unpacks archives that simply follow each other.
#
# Usage: initramfs.sh MODULES INIT DEST
set -euo pipefail
here=$(dirname "$(realpath "$0")")

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
strip -o "$root/init" "$2"
cp -r "$here/etc" "$root"
chmod -R u=rwX,go=rX "$root"
{
	cat "$1"
	(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0)
} >"$3.new"
mv "$3.new" "$3"
