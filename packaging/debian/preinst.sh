#!/bin/sh
set -e

# A daemon cannot adopt VMMs that speak another version of its protocol, but can resume what they
# saved. So the old daemon pauses them first.
if [ "$1" = upgrade ] && [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ] &&
	[ "$(cat /usr/lib/mayfly/vmm-protocol)" != "@PROTOCOL@" ]; then
	echo "mayfly: this version cannot take over running sandboxes, so they are being paused"
	/usr/lib/mayfly/empty-host || {
		echo "mayfly: nothing is upgraded; to give them up, run \`systemctl stop mayfly-vms\`" >&2
		exit 1
	}

	# For postinst, by when the file is the new package's.
	pid=$(systemctl show --value --property MainPID mayfly.service)
	spoken=/run/mayfly/protocol-of-$pid
	[ "$pid" = 0 ] || [ -e "$spoken" ] || cp /usr/lib/mayfly/vmm-protocol "$spoken"
fi
