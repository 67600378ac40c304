#!/bin/sh
set -e

# A daemon cannot adopt VMMs that speak another version of its protocol, but can resume what they
# saved. So the old daemon pauses them first.
if [ "$1" = upgrade ] && [ -z "$DPKG_ROOT" ] && [ -S /run/mayfly/api.sock ] &&
	[ "$(cat /usr/lib/mayfly/vmm-protocol)" != "@PROTOCOL@" ]; then
	echo "mayfly: this version cannot take over running sandboxes, so they are being paused"
	env -i MAYFLY_SOCKET=/run/mayfly/api.sock /usr/lib/mayfly/bin/mayfly drain --timeout 10m
fi
