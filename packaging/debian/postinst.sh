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

# A daemon that would not start must not take the place of one that works.
check_config() {
	/usr/lib/mayfly/bin/mayflyd --check --config /etc/mayfly/mayfly.conf --home /var/lib/mayfly >/dev/null || {
		echo "mayfly: nothing was restarted; mend that, then run \`dpkg --configure mayfly\`" >&2
		return 1
	}
}

# Not mayfly-vms.service, which has the sandboxes.
start_daemon() {
	systemctl daemon-reload
	deb-systemd-invoke restart $unit || true # systemctl has said why, and where to look
	if [ -z "$earlier_version" ] && systemctl --quiet is-active $unit; then
		echo "mayfly: the daemon runs; \`sudo usermod -aG mayfly USER\` lets a user use it"
	fi
}

case $1 in
configure | abort-upgrade | abort-remove)
	groupadd ${DPKG_ROOT:+--prefix "$DPKG_ROOT"} --system --force mayfly
	enable_unless_disabled
	if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
		check_config
		start_daemon
	fi
	;;
esac
