#!/usr/bin/env bash
# Makes a Debian package of what has been built, without root. `make` sets BUILD, COMPRESSION,
# REVISION and MAINTAINER.
#
# Usage: deb.sh FOLDER FILE...    each FILE is in BUILD
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=packaging/lib.sh
. packaging/lib.sh
umask 022
: "${BUILD:?}"

version=$(constant common/util.h MAYFLY_VERSION)-$REVISION
protocol=$(constant common/vmm_protocol.h VMM_PROTOCOL_VERSION)
deb=$1/mayfly_${version}_amd64.deb

mkdir -p "$1"
work=$(mktemp -d "$(realpath "$1")/deb.XXXXXX")
trap 'rm -rf "$work"' EXIT
root=$work/debian/mayfly
programs=$root/usr/lib/mayfly/bin
docs=$root/usr/share/doc/mayfly

# Their times stay, because snapshots are known by them.
strip_programs() {
	strip --preserve-dates --remove-section=.comment "$programs"/*
}

follow_debian_policy() {
	local page
	rm "$docs"/{LICENSE,NOTICE}
	cat NOTICE packaging/debian/copyright >"$docs/copyright"
	render changelog | gzip -9n >"$docs/changelog.Debian.gz"
	gzip -9n "$root/usr/share/man/man1/mayfly.1"
	for page in "$root"/usr/share/man/man1/*.1; do
		rm "$page"
		ln -s mayfly.1.gz "$page.gz"
	done
	install -D -m 644 packaging/debian/lintian-overrides "$root/usr/share/lintian/overrides/mayfly"
}

# The notices of what is linked statically or embedded, which their licences want passed on.
add_licenses() {
	local package
	mkdir "$docs/licenses"
	for package in libc6-dev libfdt-dev libfuse3-dev libjansson-dev libsodium-dev liburing-dev; do
		cp "/usr/share/doc/$package/copyright" "$docs/licenses/${package%-dev}" 2>/dev/null ||
			say "the package lacks the notice of $package, since /usr/share/doc here does"
	done
	find "$BUILD" -maxdepth 2 -name '*-license.txt' -exec install -m 644 -t "$docs/licenses" {} +
}

# What the programs need of this machine's libraries, so the package is for this release.
libraries() {
	local dynamic
	mapfile -t dynamic < <(grep -l /lib64/ld-linux "$programs"/*)
	touch "$work/debian/control"
	(cd "$work" && dpkg-shlibdeps -O "${dynamic[@]}") | sed 's/^shlibs:Depends=//'
}

# render FILE NAME=VALUE...
render() {
	fill "VERSION=$version" "MAINTAINER=$MAINTAINER" "PROTOCOL=$protocol" \
		"DATE=$(date -uR -d "@$(source_time)")" "${@:2}" <"packaging/debian/$1"
}

describe() {
	local script depends
	depends=$(libraries)
	render control "LIBRARIES=$depends" \
		"SIZE=$(du -sk --apparent-size "$root" | cut -f1)" >"$root/DEBIAN/control"
	for script in preinst postinst prerm postrm; do
		render "$script.sh" >"$root/DEBIAN/$script"
		chmod 755 "$root/DEBIAN/$script"
	done
	(cd "$root" && find etc -type f -printf '/%p\n' | LC_ALL=C sort) >"$root/DEBIAN/conffiles"
	(cd "$root" && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum) \
		>"$root/DEBIAN/md5sums"
}

DESTDIR=$root PREFIX=/usr SYSCONFDIR=/etc packaging/install.sh "${@:2}"
mkdir "$root/DEBIAN"
echo "$protocol" >"$root/usr/lib/mayfly/vmm-protocol"
for script in check-config empty-host; do
	install -m 755 "packaging/debian/$script.sh" "$root/usr/lib/mayfly/$script"
done
strip_programs
follow_debian_policy
add_licenses
describe
dpkg-deb --root-owner-group "-Z$COMPRESSION" --build "$root" "$work/new.deb" >/dev/null
mv "$work/new.deb" "$deb"
say "made $deb"
