#!/bin/busybox sh
# shellcheck shell=sh
# The init of the ext4 root. It never unmounts, so only a sync can bring its file to the disk.
set -e
busybox uname -r >/synced
busybox seq 20000 >>/synced
busybox sync
echo "synced on $(busybox uname -r)"
exec busybox sh
