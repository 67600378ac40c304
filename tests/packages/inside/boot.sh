#!/usr/bin/env bash
# On the emulated host: becomes a small Debian with systemd as its PID 1, in namespaces of its own.
# It has a writable copy of /usr, DEBS at /mnt, and nothing of the checkout or the build.
#
# Usage: boot.sh DEBS
set -euo pipefail
root=/state/system

make_root() {
	mkdir -p "$root"/{dev,etc/{alternatives,systemd/system},home,mnt,proc,root,run,sys,tmp,usr} \
		"$root"/var/{lib/dpkg/{info,updates},log,tmp} /state/usr/{upper,work}
	chmod 1777 "$root"/{tmp,var/tmp}
	ln -s usr/{bin,sbin,lib,lib64} "$root"
	ln -s ../run "$root/var"
	cp /etc/{passwd,group,hosts,resolv.conf,ld.so.cache} "$root/etc"
	cp /usr/lib/os-release "$root/etc"
	tr -d - </proc/sys/kernel/random/uuid >"$root/etc/machine-id"
}

mount_all() {
	mount --bind "$root" "$root"
	mount -t overlay -o lowerdir=/usr,upperdir=/state/usr/upper,workdir=/state/usr/work usr \
		"$root/usr"
	mount --bind /etc/alternatives "$root/etc/alternatives"
	mount --bind "$1" "$root/mnt"
	mount --rbind /dev "$root/dev"
	mount -t proc proc "$root/proc"
	mount -t sysfs sysfs "$root/sys"
	mount -t cgroup2 -o nsdelegate cgroup2 "$root/sys/fs/cgroup"
	mount -t tmpfs -o mode=755 run "$root/run"
}

# Only the journal starts by itself. The outer machine may be a container that forbids services.
trim() {
	rm -rf "$root"/usr/lib/systemd/{system/*.wants,system-generators} "$root/usr/sbin/policy-rc.d"
	printf '[Journal]\nReadKMsg=no\n' >"$root/etc/systemd/journald.conf"
	mkdir "$root/etc/systemd/system/sysinit.target.wants"
	ln -s /lib/systemd/system/systemd-journald.service \
		"$root/etc/systemd/system/sysinit.target.wants"
}

# A cgroup with a process in it can hand nothing down, so only PID 1 enters systemd's.
if [ $$ != 1 ]; then
	exec unshare --ipc --mount --pid --uts --fork "$0" "$@"
elif [ ! -d /sys/fs/cgroup/system ]; then
	echo '+cpu +memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
	mkdir /sys/fs/cgroup/system
	echo 0 >/sys/fs/cgroup/system/cgroup.procs
	exec unshare --cgroup "$0" "$@"
fi

make_root
mount_all "$1"
trim
cd "$root"
pivot_root . root
umount --lazy /root
mount --make-rshared /
exec env -i container=other /lib/systemd/systemd --unit=multi-user.target --log-target=journal
