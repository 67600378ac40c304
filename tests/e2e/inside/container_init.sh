#!/bin/sh
# container_init.sh COMMAND...: as PID 1 of new namespaces, sees only its own cgroup and stays on.
set -eu
umount /sys/fs/cgroup
mount -t cgroup2 cgroup2 /sys/fs/cgroup
"$@"
exit
