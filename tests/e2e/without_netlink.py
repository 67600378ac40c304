"""Runs a command that can open no netlink socket, as under systemd's RestrictAddressFamilies=."""

import ctypes
import errno
import os
import socket
import sys

ALLOW, ERRNO, EQUAL = 0x7FFF0000, 0x00050000, 4  # from <seccomp.h>

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
call = seccomp.seccomp_syscall_resolve_name(b"socket")
family_is_netlink = (ctypes.c_uint32 * 6)(0, EQUAL, socket.AF_NETLINK)
refusal = ERRNO | errno.EAFNOSUPPORT
assert seccomp.seccomp_rule_add_array(rules, refusal, call, 1, family_is_netlink) == 0
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[1], sys.argv[1:])
