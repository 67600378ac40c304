#!/bin/sh
# For the package's scripts: pauses every sandbox of the system's daemon, or fails.
# With --undo, takes that back, unless the operator had drained the host already.
set -e

socket=/run/mayfly/api.sock
vms=/sys/fs/cgroup/mayfly.slice/mayfly-vms.service/mayfly-vms

drain() {
	env -i MAYFLY_SOCKET=$socket /usr/lib/mayfly/bin/mayfly drain "$@"
}

# A drain ends with its daemon.
our_mark() {
	echo "/run/mayfly/dpkg-drained-$(systemctl show --value --property MainPID mayfly.service)"
}

if [ "$1" = --undo ]; then
	[ ! -e "$(our_mark)" ] || drain --undo
	rm -f /run/mayfly/dpkg-drained-*
	exit
fi

# Sandboxes run on while the daemon is stopped, and only a daemon can pause them.
if grep -qs '^populated 1' $vms/vm-*/cgroup.events; then
	systemctl start mayfly.service
	[ -S $socket ]
fi

if [ -S $socket ]; then
	case $(drain --status) in serving*) : >"$(our_mark)" ;; esac
	drain --timeout 10m
fi
