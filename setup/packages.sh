#!/usr/bin/env bash
# Installs what this host lacks of packages.list, and asks for sudo once if anything will need it.
# It is silent when there is nothing to do.
#
# Usage: packages.sh run|install|test|test-packages|go|bench|lint
#        packages.sh --needs-emulation    succeeds if this host has no hardware KVM
# MAYFLY_HOST_ROOT names a folder to read /etc/os-release, /proc/cpuinfo and /dev/kvm from.
set -euo pipefail

# First, since all that follows needs GNU tools and a recent bash.
if [ "$(uname -sm)" != "Linux x86_64" ]; then
	echo "mayfly: Mayfly needs Linux on x86-64, and this is $(uname -sm)" >&2
	exit 1
fi

shopt -s inherit_errexit
here=$(dirname "$(realpath "$0")")
# shellcheck source=setup/lib.sh
. "$here/lib.sh"

host=${MAYFLY_HOST_ROOT:-}
apt_get=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)

# Some software back ends offer /dev/kvm without being able to run Linux, so the CPU must agree.
needs_emulation() {
	[ ! -e "$host/dev/kvm" ] || ! grep -qE '^flags.*\<(vmx|svm)\>' "$host/proc/cpuinfo"
}

# is_like PATTERN
is_like() {
	grep -qsE "^ID(_LIKE)?=.*\\<($1)\\>" "$host/etc/os-release"
}

# Older ones lack libraries and kernel headers that we use, and the keys of Debian's archive.
check_release() {
	local line id='' version=''
	while read -r line; do
		case $line in
		ID=*) id=${line#*=} ;;
		VERSION_ID=*) version=${line//[^0-9]/} ;;
		esac
	done <"$host/etc/os-release"
	case $id:$version in
	debian:? | debian:1[01] | ubuntu:1??? | ubuntu:2[0-3]??)
		die "this release is too old; Mayfly needs Debian 12 or Ubuntu 24.04, or a later one"
		;;
	esac
}

# On Ubuntu any chromedriver will do, since a snap cannot be installed everywhere.
test_groups() {
	local groups='build|guest|emulation|checks|test'
	if ! is_like ubuntu; then
		groups+='|browser'
	elif ! is_present chromedriver; then
		groups+='|snap'
	fi
	echo "$groups"
}

# Prints the package and its sign for each line of the groups that the mode needs.
wanted() {
	local groups
	case $mode in
	run)
		groups='build|guest'
		if needs_emulation; then groups+='|emulation'; fi
		;;
	install) groups='build|guest|emulation' ;;
	test) groups=$(test_groups) ;;
	test-packages) groups="$(test_groups)|packages" ;;
	go | bench) groups="$(test_groups)|$mode" ;;
	lint) groups='build|checks|lint' ;;
	esac
	sed -nE "s/^($groups) +//p" "$here/packages.list"
}

# One of them may provide another, as NodeSource's nodejs does npm.
missing_by_dpkg() {
	local packages
	mapfile -t packages < <(wanted | cut -d' ' -f1 | sort)
	comm -23 <(printf '%s\n' "${packages[@]}") <(
		dpkg-query --show --showformat="\${db:Status-Status} \${Package}, \${Provides}\n" \
			"${packages[@]}" 2>/dev/null | sed -n 's/^installed //p' | tr -s ', ' '\n' | sort
	)
}

is_present() {
	case $1 in
	/*) [ -e "$host$1" ] ;;
	\<*) cc -M -x c - <<<"#include $1" ;;
	python:*) python3 -c "import ${1#python:}" ;;
	*) command -v "$1" ;;
	esac >/dev/null 2>&1
}

check_other_host() {
	local package sign missing=()
	while read -r package sign; do
		is_present "$sign" || missing+=("$sign (Debian's $package)")
	done < <(wanted)
	if [ ${#missing[@]} -gt 0 ]; then
		say "packages are installed for you only on Debian and Ubuntu; install these and try again:"
		printf '    %s\n' "${missing[@]}" >&2
		exit 1
	fi
}

image_needs_sudo() {
	[ "$mode" != lint ] && "$here/../rootfs/build.sh" base --needs-sudo
}

# Renews the credential each minute, while the caller lives and this script or the image needs it.
keep_sudo_alive() {
	until timeout --foreground 60 tail --pid="$PPID" -f /dev/null; do
		kill -0 $$ || image_needs_sudo || break
		sudo -n true || break
	done
}

# ask_for_sudo PURPOSE REMEDY
ask_for_sudo() {
	command -v sudo >/dev/null || die "root is needed $1, and there is no sudo; $2"
	if ! sudo -n true 2>/dev/null; then
		say "sudo is needed $1"
		sudo true || die "sudo refused; $2"
	fi
	keep_sudo_alive </dev/null >/dev/null 2>&1 &
}

install_packages() {
	local as_root=()
	say "installing $*"
	if [ "$(id -u)" != 0 ]; then
		ask_for_sudo "to install them" "as root, run: apt-get install $*"
		as_root=(sudo "--preserve-env=http_proxy,https_proxy,no_proxy")
	fi
	# One broken source of the user's own need not stop the installation.
	"${as_root[@]}" "${apt_get[@]}" update >&2 || say "going on with the package lists there are"
	"${as_root[@]}" "${apt_get[@]}" install -y --no-install-recommends "$@" >&2 ||
		die "apt-get could not install $*; Mayfly is known to build on Debian 12"
}

mode=${1:-}
case $mode in
--needs-emulation)
	needs_emulation
	exit
	;;
run | install | test | test-packages | go | bench | lint) ;;
*) die "usage: $0 run|install|test|test-packages|go|bench|lint|--needs-emulation" ;;
esac

missing=()
if is_like 'debian|ubuntu'; then
	check_release
	mapfile -t missing < <(missing_by_dpkg)
else
	check_other_host
fi

if [ ${#missing[@]} -gt 0 ]; then
	install_packages "${missing[@]}"
elif image_needs_sudo; then
	ask_for_sudo "to build the guest's image, since this user can make no user namespace" \
		"give this user a range in /etc/subuid and /etc/subgid, or build as root"
fi
