"""Closes link-local addresses, where clouds hand out credentials, to a container on its engine's network.

A script on the standard library alone, since it may run in a container.
Usage: fence.py [PID], where PID is a process in that network, if this script is not in it already.
It does what `ip rule add to 169.254.0.0/16 ipproto tcp unreachable` would. Few images have `ip`.
"""

import ctypes
import os
import socket
import struct
import sys

# From linux/rtnetlink.h and linux/fib_rules.h.
RTM_NEWRULE, REQUEST_ACK_CREATE, FR_ACT_UNREACHABLE, FRA_DST, FRA_IP_PROTO = 32, 0x405, 7, 1, 22


def enter(pid: str) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    user, net = (os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY) for name in ("user", "net"))
    libc.setns(user, 0)  # fails if it is this process's own
    if libc.setns(net, 0):
        sys.exit(os.strerror(ctypes.get_errno()))


def add_rule() -> None:
    rule = struct.pack("=BB5xB4x", socket.AF_INET, 16, FR_ACT_UNREACHABLE)
    rule += struct.pack("=HH4s", 8, FRA_DST, socket.inet_aton("169.254.0.0"))
    rule += struct.pack("=HHB3x", 5, FRA_IP_PROTO, socket.IPPROTO_TCP)  # some name servers are link-local
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(struct.pack("=IHH8x", 16 + len(rule), RTM_NEWRULE, REQUEST_ACK_CREATE) + rule)
        (error,) = struct.unpack_from("=i", kernel.recv(4096), 16)
    if error:
        sys.exit(os.strerror(-error))


if __name__ == "__main__":
    if sys.argv[1:]:
        enter(sys.argv[1])
    add_rule()
