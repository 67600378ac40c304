#!/bin/sh
set -e

unit=mayfly.service
earlier_version=$2

enable_unless_disabled() {
	if deb-systemd-helper --quiet was-enabled $unit; then
		deb-systemd-helper enable $unit
	else
		deb-systemd-helper update-state $unit
	fi >/dev/null
}

daemon_pid() {
	printf %s "$(systemctl show --value --property MainPID $unit)"
}

# The two marks are preinst's and empty-host's.
speaks_our_protocol() {
	spoken=/run/mayfly/protocol-of-$old_pid
	[ ! -e "$spoken" ] || [ "$(cat "$spoken")" = "@PROTOCOL@" ]
}

# leave_daemon WHY
leave_daemon() {
	echo "mayfly: nothing was restarted; $1"
	[ ! -e "/run/mayfly/dpkg-drained-$old_pid" ] ||
		echo "mayfly: until then the host is drained, and takes no work"
	speaks_our_protocol ||
		echo "mayfly: the new daemon ends sandboxes that are running, so \`mayfly drain\` before any restart"
} >&2

# Somebody may have undone preinst's drain since.
spare_sandboxes() {
	speaks_our_protocol || /usr/lib/mayfly/empty-host
}

# A daemon that would not start, or would end sandboxes, must not take the place of one that works.
prepare_restart() {
	/usr/lib/mayfly/check-config && spare_sandboxes && return
	leave_daemon "mend that, then run \`dpkg --configure mayfly\`"
	return 1
}

# Not mayfly-vms.service, which has the sandboxes. systemctl says why a start has failed, and dpkg
# must hear of it if that has cost a daemon that worked.
start_daemon() {
	deb-systemd-invoke restart $unit || [ "$old_pid" = 0 ]
	if [ "$old_pid" != 0 ] && [ "$(daemon_pid)" = "$old_pid" ]; then
		leave_daemon "the old daemon runs until \`systemctl restart mayfly\`"
		return
	fi
	rm -f /run/mayfly/dpkg-drained-* /run/mayfly/protocol-of-*
	if [ -z "$earlier_version" ] && systemctl --quiet is-active $unit; then
		echo "mayfly: the daemon runs; \`sudo usermod -aG mayfly USER\` lets a user use it"
	fi
}

has_systemd() {
	[ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]
}

case $1 in
configure)
	groupadd ${DPKG_ROOT:+--prefix "$DPKG_ROOT"} --system --force mayfly
	enable_unless_disabled
	if has_systemd; then
		systemctl daemon-reload
		old_pid=$(daemon_pid)
		prepare_restart
		start_daemon
	fi
	;;
abort-upgrade | abort-remove)
	# Nothing has changed, and a restart would end the runs that a drain gave up on.
	if has_systemd; then
		/usr/lib/mayfly/empty-host --undo || true
		[ "$1" = abort-upgrade ] || deb-systemd-invoke start $unit || true
	fi
	;;
esac
