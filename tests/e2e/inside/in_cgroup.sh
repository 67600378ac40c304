#!/bin/sh
# in_cgroup.sh NAME OWNER COMMAND...: runs it in a new cgroup, delegated as systemd would.
set -eu
cgroup=/sys/fs/cgroup/$1
echo +cpu +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p "$cgroup"
chown "$2" "$cgroup" "$cgroup/cgroup.procs" "$cgroup/cgroup.subtree_control"
echo 0 >"$cgroup/cgroup.procs"
shift 2
exec "$@"
