#!/bin/sh
set -e

if [ "$1" = remove ] && [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
	systemctl daemon-reload || true
fi

if [ "$1" = purge ]; then
	deb-systemd-helper purge mayfly.service >/dev/null || true
	if [ -d "$DPKG_ROOT/var/lib/mayfly" ]; then
		echo "mayfly: /var/lib/mayfly stays, with tenants' data; remove it by hand to destroy that"
	fi
fi
