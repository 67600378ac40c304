#!/usr/bin/env bash
# Builds a read-only image from a recipe: a folder beside this script that holds `packages`,
# `files/` and `configure.sh`.
#
# Usage: build.sh NAME DEST
#        build.sh NAME --needs-sudo    succeeds if building NAME would call sudo
set -euo pipefail
shopt -s inherit_errexit
here=$(dirname "$(realpath "$0")")
# shellcheck source=setup/lib.sh
. "$here/../setup/lib.sh"

recipe=$1
in_user_namespace=(unshare --map-auto --map-root-user --mount --pid --fork --kill-child --mount-proc)

inputs() {
	echo "$DEBIAN_SUITE"
	(cd "$here" && find "$recipe" assemble.sh dpkg.conf -type f | LC_ALL=C sort | xargs tail -n +1)
}

can_be_root_without_sudo() {
	[ "$(id -u)" = 0 ] || "${in_user_namespace[@]}" true 2>/dev/null
}

as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	elif can_be_root_without_sudo; then
		"${in_user_namespace[@]}" "$@"
	else
		sudo --preserve-env=http_proxy,https_proxy,no_proxy "$@"
	fi
}

build() {
	say "image-$recipe: installing Debian $DEBIAN_SUITE, once; about 2 minutes" 2>&3
	debian_sources >sources.list
	as_root "$here/assemble.sh" "$here/$recipe" "$DEBIAN_SUITE" "$PWD/sources.list" "$PWD/image"
	cp image "$1/image.erofs" # The copy belongs to the caller.
}

key=$(inputs | cache_key)
if [ "$2" = --needs-sudo ]; then
	[ ! -d "$CACHE/image-$recipe-$key" ] && ! can_be_root_without_sudo
	exit
fi
entry=$(cached "image-$recipe" "$key" build)
publish "$entry/image.erofs" "$2"
