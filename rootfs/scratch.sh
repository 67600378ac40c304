#!/usr/bin/env bash
# Formats the empty scratch disk that every template starts from. The agent grows it to size.
#
# Usage: scratch.sh DEST
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

# No journal, since the disk never outlives its guest's memory. meta_bg lets it grow to any size
# without reserved blocks. The features are listed whole, so the host's mke2fs.conf has no say.
features=none,ext_attr,dir_index,dir_nlink,filetype,extent,flex_bg,meta_bg,sparse_super
features+=,large_file,huge_file,extra_isize,uninit_bg
rm -f "$1.new"
mkfs.ext4 -q -O "$features" -b 4096 -I 256 -N 16384 -m 0 -E lazy_itable_init=1 "$1.new" 64M >/dev/null

# A disk reads as zeros past the end of its base, so only the start need be kept.
cmp --ignore-initial=8M:0 --bytes=56M "$1.new" /dev/zero
truncate --size=8M "$1.new"
mv "$1.new" "$1"
