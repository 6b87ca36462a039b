"""SCSI over RDMA: the kernel's iSER and SRP initiators, against its own target."""

from ..case import Case
from ..session import Session
from .storage import SIZE, round_trip

PACKAGES = frozenset({"open-iscsi"})

TARGET = "/sys/kernel/config/target"
STORE = f"{TARGET}/core/fileio_0/disk"
NAME = "iqn.2003-01.org.example:disk"

MAKE_STORE = f"""
modprobe target_core_file
mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
truncate -s {SIZE} /run/disk
mkdir -p {STORE}
echo fd_dev_name=/run/disk,fd_dev_size={SIZE} >{STORE}/control
echo 1 >{STORE}/enable
"""

REMOVE_STORE = f"""
rmdir {STORE} {TARGET}/core/fileio_0
rm /run/disk
"""

USE_DISK = """
until [ -b /dev/sda ] && [ "$(blockdev --getsz /dev/sda 2>/dev/null)" ]; do sleep 0.1; done
dd if=/run/data of=/dev/sda bs=1M oflag=direct status=none
dd if=/dev/sda bs=1M iflag=direct status=none | md5sum
"""

ISER_TARGET = f"""{MAKE_STORE}
modprobe ib_isert
mkdir -p {TARGET}/iscsi/{NAME}/tpgt_1/lun/lun_0
cd {TARGET}/iscsi/{NAME}/tpgt_1
ln -s {STORE} lun/lun_0/disk
echo 0 | tee attrib/authentication >attrib/demo_mode_write_protect
echo 1 >attrib/generate_node_acls
mkdir np/$LAB_IPV4:3260
echo 1 >np/$LAB_IPV4:3260/iser
echo 1 >enable
"""

ISER_INITIATOR = f"""
modprobe -a sd_mod ib_iser
echo InitiatorName=iqn.2003-01.org.example:guest2 >/etc/iscsi/initiatorname.iscsi
iscsid --foreground &
until grep -q ISCSIADM /proc/net/unix; do sleep 0.1; done
node='iscsiadm --mode node --targetname {NAME} --portal 10.77.0.1:3260 --interface iser'
$node --op new
$node --login
{USE_DISK}
$node --logout
kill -KILL $!
modprobe -r ib_iser
"""

ISER_STOP = f"""
cd {TARGET}/iscsi/{NAME}
rm tpgt_1/lun/lun_0/disk
rmdir tpgt_1/np/* tpgt_1/lun/lun_0 tpgt_1 $PWD {TARGET}/iscsi
{REMOVE_STORE}
"""

# The target knows a port by the lower half of its first GID, and an initiator by the address
# that it has called.
SRP_PORT = "port=$(cut -d: -f5- /sys/class/infiniband/$RDMA_DEVICE/ports/1/gids/0)"

SRP_TARGET = f"""{MAKE_STORE}
modprobe ib_srpt
{SRP_PORT}
mkdir -p {TARGET}/srpt/$port/tpgt_1/{{lun/lun_0,acls/$LAB_IPV4/lun_0}}
echo 5555 >{TARGET}/srpt/discovery_auth/rdma_cm_port
cd {TARGET}/srpt/$port/tpgt_1
ln -s {STORE} lun/lun_0/disk
ln -s $PWD/lun/lun_0 acls/$LAB_IPV4/lun_0/disk
echo 256 >attrib/srp_sq_size # or it tries deeper queues than mlx5 offers, and logs each refusal
echo 1 >enable
"""

SRP_INITIATOR = f"""
modprobe -a sd_mod ib_srp
guid=$(lab exec guest1 cat /sys/module/ib_srpt/parameters/srpt_service_guid)
echo id_ext=$guid,ioc_guid=$guid,dest=10.77.0.1:5555 \
    >/sys/class/infiniband_srp/srp-$RDMA_DEVICE-1/add_target
{USE_DISK}
echo 1 >/sys/class/srp_remote_ports/port-*/delete
until modprobe -r ib_srp 2>/dev/null; do sleep 0.1; done
"""

SRP_STOP = f"""
{SRP_PORT}
cd {TARGET}/srpt/$port
echo 0 | tee tpgt_1/enable >../discovery_auth/rdma_cm_port
rm tpgt_1/acls/*/lun_0/disk tpgt_1/lun/lun_0/disk
rmdir tpgt_1/acls/*/lun_0 tpgt_1/acls/* tpgt_1/lun/lun_0 tpgt_1 $PWD {TARGET}/srpt
{REMOVE_STORE}
modprobe -r ib_srpt
"""


def _iser(session: Session) -> None:
    round_trip(session, ISER_TARGET, ISER_INITIATOR, "/run/disk", ISER_STOP)


def _srp(session: Session) -> None:
    round_trip(session, SRP_TARGET, SRP_INITIATOR, "/run/disk", SRP_STOP)


# Both take their CQs from a pool that the kernel keeps for as long as the device.
KEPT = ("cqs", "actors")

CASES = [Case("iser", _iser, kept_objects=KEPT), Case("srp", _srp, kept_objects=KEPT)]
