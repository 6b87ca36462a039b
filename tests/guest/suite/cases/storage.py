"""The guest kernel's own RDMA users. Those for storage register memory for every I/O."""

import shlex

from ..case import Case
from ..session import ROOT, Session, check, find

PACKAGES = frozenset({"nvme-cli", "nfs-kernel-server"})
SIZE = 64 << 20
RDS_BYTES = 2_088_970

MAKE_DATA = f"[ -f /run/data ] || head -c {SIZE} /dev/urandom >/run/data; md5sum </run/data"

NVME_TARGET = f"""
modprobe -a loop nvmet-rdma
mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
truncate -s {SIZE} /run/disk
cd /sys/kernel/config/nvmet
mkdir -p subsystems/disk/namespaces/1 ports/1
echo 1 >subsystems/disk/attr_allow_any_host
losetup --find --show /run/disk >subsystems/disk/namespaces/1/device_path
echo 1 >subsystems/disk/namespaces/1/enable
echo rdma >ports/1/addr_trtype
echo ipv4 >ports/1/addr_adrfam
echo $LAB_IPV4 >ports/1/addr_traddr
echo 4420 >ports/1/addr_trsvcid
ln -s $PWD/subsystems/disk ports/1/subsystems/
"""

NVME_STOP = """
cd /sys/kernel/config/nvmet
rm ports/1/subsystems/disk
rmdir ports/1 subsystems/disk/namespaces/1 subsystems/disk
losetup --detach-all
rm /run/disk
"""

# Linux 6.12 refuses the connection of Debian 12's nvme-cli unless it has a host id.
NVME_HOST = """
modprobe nvme-rdma
nvme connect --transport rdma --traddr 10.77.0.1 --trsvcid 4420 --nqn disk --keep-alive-tmo 120 \
    --hostid "$(cat /proc/sys/kernel/random/uuid)"
until [ -b /dev/nvme0n1 ]; do sleep 0.1; done
dd if=/run/data of=/dev/nvme0n1 bs=1M oflag=direct status=none
dd if=/dev/nvme0n1 bs=1M iflag=direct status=none | md5sum
nvme disconnect --nqn disk
"""

NFS_SERVER = """
modprobe -a nfsd rpcrdma
mkdir -p /run/export /var/lib/nfs/v4recovery
touch /var/lib/nfs/etab /var/lib/nfs/rmtab
mount -t tmpfs export /run/export
mount -t nfsd nfsd /proc/fs/nfsd
exportfs -i -o rw,fsid=0,insecure,no_root_squash,no_subtree_check '*:/run/export'
rpc.mountd --no-nfs-version 3 >/dev/null 2>&1
rpc.nfsd --no-nfs-version 3 --grace-time 10 --rdma=20049 2
"""

NFS_CLIENT = """
modprobe -a nfsv4 rpcrdma
mkdir -p /run/import
mount -t nfs4 -o proto=rdma,port=20049 guest1:/ /run/import
dd if=/run/data of=/run/import/file bs=1M oflag=direct status=none
dd if=/run/import/file bs=1M iflag=direct status=none | md5sum
umount /run/import
"""


def round_trip(session: Session, serve: str, use: str, stored: str, stop: str) -> None:
    checksum = session.run(2, MAKE_DATA)
    session.run(1, serve)
    with session.moving(2 * SIZE, reads=1, writes=1):
        check(checksum in session.run(2, use), "to read back the same checksum")
    check(checksum == session.run(1, f"md5sum <{stored}"), "the server to hold the same bytes")
    session.run(1, stop)


def nvme(session: Session) -> None:
    round_trip(session, NVME_TARGET, NVME_HOST, "/run/disk", NVME_STOP)


def _nfs(session: Session) -> None:
    round_trip(session, NFS_SERVER, NFS_CLIENT, "/run/export/file", "rpc.nfsd 0")


def _rds(session: Session) -> None:
    program = shlex.quote(str(ROOT / "tests/guest/programs/rds_echo.py"))
    command = f"modprobe rds_rdma; /usr/bin/python3 {program}"
    server = session.start(1, command)
    session.await_output(server, "bound")
    with session.moving(2 * RDS_BYTES):
        find(f"^{RDS_BYTES} bytes came back$", session.run(2, f"{command} 10.77.0.1"))
    session.stop(server)
    # RDS keeps a connection for as long as its module.
    for number in (1, 2):
        session.run(number, "until modprobe -r rds_rdma 2>/dev/null; do sleep 0.1; done")


CASES = [
    # NVMe takes its CQs from a pool that the kernel keeps for as long as the device.
    Case("nvme", nvme, is_quick=True, kept_objects=("cqs", "actors")),
    Case("nfs", _nfs),
    Case("rds", _rds),
]
