#!/bin/sh
# Checks the config file with the installed daemon, which gets the running one's view of the files:
# its mounts, credentials, groups, capabilities and home. Succeeds if none runs.
set -e

show() {
	printf %s "$(systemctl show --value --property "$1" mayfly.service)"
}

pid=$(show MainPID)
[ "$pid" != 0 ] || exit 0
groups=$(sed -n 's/^Groups:\s*//p' "/proc/$pid/status" | tr ' ' ,)0
capabilities=-all$(show CapabilityBoundingSet | sed 's/ *cap_/,+/g')

# shellcheck disable=SC2016 # the last shell expands it
{
	grep -zE '^(MAYFLY_|CREDENTIALS_DIRECTORY=)' "/proc/$pid/environ" || true
	printf '%s\0' /bin/sh -c 'exec "$0" --check --config "$1" --home "$MAYFLY_HOME"' \
		/usr/lib/mayfly/bin/mayflyd /etc/mayfly/mayfly.conf
} | xargs -0 nsenter --target "$pid" --mount \
	setpriv --groups "$groups" --bounding-set "$capabilities" env -i >/dev/null
