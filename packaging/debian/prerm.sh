#!/bin/sh
set -e

if [ "$1" = remove ]; then
	if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
		# Paused, sandboxes are there again after a new installation.
		/usr/lib/mayfly/empty-host || echo "mayfly: sandboxes that could not be paused end now" >&2
		deb-systemd-invoke stop mayfly.service mayfly-vms.service
	fi

	# dpkg does not know the images that `mayfly template build` has added.
	find "$DPKG_ROOT/usr/lib/mayfly/share/mayfly" -maxdepth 1 -name '*.erofs*' ! -name base.erofs \
		-delete || true
fi
