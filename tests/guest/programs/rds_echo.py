"""Echoes RDS messages over RDMA until it is killed. With a server's address, it is the client."""

import os
import random
import socket
import sys

PORT = 4000
SIZES = (1, 4095, 4096, 4097, 65536, 131072) * 10
SO_RDS_TRANSPORT, RDS_TRANS_IB = 8, 0

with socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET) as link:
    link.setsockopt(socket.SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_IB)
    link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, max(SIZES))
    link.bind((os.environ["LAB_IPV4"], PORT))
    print("bound", flush=True)
    while len(sys.argv) == 1:
        link.sendto(*link.recvfrom(max(SIZES)))
    for seed, size in enumerate(SIZES):
        message = random.Random(seed).randbytes(size)
        link.sendto(message, (sys.argv[1], PORT))
        assert link.recv(max(SIZES)) == message
    print(f"{sum(SIZES)} bytes came back")
