#!/bin/sh
set -e

unit=mayfly.service
programs=/usr/lib/mayfly/bin
drain_mark=/run/mayfly/drained-by-dpkg # see empty-host
earlier_version=$2

enable_unless_disabled() {
	if deb-systemd-helper --quiet was-enabled $unit; then
		deb-systemd-helper enable $unit
	else
		deb-systemd-helper update-state $unit
	fi >/dev/null
}

# What decides which files the daemon can read, with the operator's changes to the unit.
confinement() {
	systemctl show $unit \
		--property CapabilityBoundingSet,Environment,PrivateTmp,ProtectHome,SupplementaryGroups |
		sed 's/^/--property=/'
}

# check_confined FILE: its complaints go there, since --pipe needs D-Bus, which a host may lack.
check_confined() {
	{
		confinement
		printf '%s\n' $programs/mayflyd --check --config /etc/mayfly/mayfly.conf \
			--home "\${MAYFLY_HOME}"
	} | xargs -d '\n' systemd-run --quiet --collect --service-type oneshot \
		--property "StandardError=append:$1" 2>>"$1"
}

# A daemon that would not start must not take the place of one that works.
check_config() {
	said=$(mktemp -p /run)
	trap 'rm -f "$said"' EXIT
	check_confined "$said" && return
	grep '^mayflyd: ' "$said" >&2 || cat "$said" >&2
	echo "mayfly: nothing was restarted; mend that, then run \`dpkg --configure mayfly\`" >&2
	[ ! -e $drain_mark ] || echo "mayfly: until then the host is drained, and takes no work" >&2
	return 1
}

# Not mayfly-vms.service, which has the sandboxes. systemctl says why a start has failed, and dpkg
# must hear of it if that has cost a daemon that worked.
start_daemon() {
	rm -f $drain_mark
	if systemctl --quiet is-active $unit; then
		deb-systemd-invoke restart $unit
	else
		deb-systemd-invoke restart $unit || true
	fi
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
		check_config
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
