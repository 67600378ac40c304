#!/usr/bin/env bash
# The part of an image's build that needs to be root, or root of a user namespace.
#
# Usage: assemble.sh RECIPE SUITE SOURCES IMAGE
set -euo pipefail
recipe=$1 suite=$2 sources=$3 image=$4
here=$(dirname "$(realpath "$0")")
umask 022

# Under /var/tmp, because apt drops to a user who may not enter the caller's home.
root=$(mktemp -d /var/tmp/mayfly-image.XXXXXX)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

mmdebstrap --mode=root --variant=apt --dpkgopt="$here/dpkg.conf" \
	--include="$(sed -E '/^(#|$)/d' "$recipe/packages" | paste -sd,)" "$suite" "$root" "$sources"

tar -c -C "$recipe/files" --owner=0 --group=0 --mode=u=rwX,go=rX . | tar -x -C "$root"
env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot "$root" /bin/sh <"$recipe/configure.sh"
mkfs.erofs --quiet "$image" "$root"
