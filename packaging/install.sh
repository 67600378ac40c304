#!/usr/bin/env bash
# Installs what has been built, or removes it again. `make` sets BUILD, DESTDIR, PREFIX and
# SYSCONFDIR.
#
# Programs and assets go to PREFIX/lib/mayfly, laid out as in BUILD, where they find each other.
# Every file is replaced by a rename, so a daemon or a VM that has the old one open keeps it.
#
# Usage: install.sh FILE...    each is a file or folder in BUILD
#        install.sh --undo
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=packaging/lib.sh
. packaging/lib.sh
umask 022
: "${BUILD:?}" "${PREFIX?}"

[[ $PREFIX == /* ]] || die "PREFIX must be an absolute path, and is \"$PREFIX\""
prefix=${PREFIX%/}
own=$prefix/lib/mayfly
docs=$prefix/share/doc/mayfly
config=$SYSCONFDIR/mayfly/mayfly.conf
needrestart=$SYSCONFDIR/needrestart/conf.d/mayfly.conf
manual=$prefix/share/man/man1

public_programs=(mayfly mayflyd mayfly-firecracker)

# Where each file of packaging/ goes, under the prefix.
declare -A places=(
	[systemd/mayfly.service]=lib/systemd/system/mayfly.service
	[systemd/mayfly-vms.service]=lib/systemd/system/mayfly-vms.service
	[systemd/sysusers.conf]=lib/sysusers.d/mayfly.conf
	[completion/mayfly.bash]=share/bash-completion/completions/mayfly
	[completion/mayfly.fish]=share/fish/vendor_completions.d/mayfly.fish
	[completion/mayfly.zsh]=share/zsh/site-functions/_mayfly
)

# Debian's zsh looks for a package's functions in a folder of its own.
[ "$prefix" != /usr ] || places[completion/mayfly.zsh]=share/zsh/vendor-completions/_mayfly

# draft_for DEST: makes its folder, and prints a name to write to before commit_draft DEST.
draft_for() {
	mkdir -p "$DESTDIR${1%/*}"
	rm -rf "$DESTDIR$1.new"
	echo "$DESTDIR$1.new"
}

commit_draft() {
	[ ! -d "$DESTDIR$1" ] || rm -rf "$DESTDIR$1"
	mv -T "$DESTDIR$1.new" "$DESTDIR$1"
}

# copy SOURCE DEST. A file's time stays, because snapshots are known by it.
copy() {
	local draft
	draft=$(draft_for "$2")
	cp -RL --preserve=timestamps --reflink=auto "$1" "$draft"
	chmod -R u=rwX,go=rX "$draft"
	[[ $2 != */vmlinux ]] || chmod a-x "$draft"
	commit_draft "$2"
}

# write DEST: from standard input, with this installation's paths filled in.
write() {
	local draft
	draft=$(draft_for "$1")
	fill "PROGRAMS=$own/bin" "CONFIG=$config" "DOCS=$docs/docs" \
		"VERSION=$(constant common/util.h MAYFLY_VERSION)" \
		"DATE=$(date -u -d "@$(source_time)" +%F)" >"$draft"
	commit_draft "$1"
}

link() {
	mkdir -p "$DESTDIR${2%/*}"
	ln -sfT "$1" "$DESTDIR$2"
}

install_payload() {
	local file name
	for file; do
		copy "$file" "$own/${file#"$BUILD"/}"
	done
	for name in "${public_programs[@]}"; do
		[ ! -e "$DESTDIR$own/bin/$name" ] || link "../lib/mayfly/bin/$name" "$prefix/bin/$name"
	done
}

install_documents() {
	local file name
	sed "/^.\\\\\" The commands come here/r $BUILD/obj/packaging/manual/commands.roff" \
		packaging/manual/mayfly.1 | write "$manual/mayfly.1"
	for name in "${public_programs[@]:1}"; do
		[ ! -L "$DESTDIR$prefix/bin/$name" ] || link mayfly.1 "$manual/$name.1"
	done
	for file in README.md LICENSE NOTICE docs examples api/openapi.yaml; do
		copy "$file" "$docs/$file"
	done
}

install_for_system() {
	local file
	for file in "${!places[@]}"; do
		write "$prefix/${places[$file]}" <"packaging/$file"
	done
	[ -e "$DESTDIR$config" ] || write "$config" <packaging/mayfly.conf
	write "$needrestart" <packaging/needrestart.conf
}

check_writable() {
	local folder=$DESTDIR$own
	until [ -e "$folder" ]; do folder=$(dirname "$folder"); done
	[ -w "$folder" ] || die "cannot write to $folder; use sudo, or PREFIX=\$HOME/.local"
}

uninstall() {
	local name
	for name in "${public_programs[@]}"; do
		rm -f "$DESTDIR$prefix/bin/$name" "$DESTDIR$manual/$name.1"
	done
	for name in "${places[@]}"; do
		rm -f "$DESTDIR$prefix/$name"
	done
	rm -rf "$DESTDIR$own" "$DESTDIR$docs" "$DESTDIR$needrestart"
	say "removed from $DESTDIR$prefix; $config and every daemon's data stay"
}

check_writable
if [ "$1" = --undo ]; then
	uninstall
	exit
fi
install_payload "$@"
install_documents
install_for_system
[ -n "$DESTDIR" ] || say "installed $prefix/bin/mayfly; $docs/docs/install.md says what is next"
