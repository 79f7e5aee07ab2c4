#!/busybox sh
# shellcheck shell=dash
# The emulated host's first process. If it fails, the kernel panics and the emulator ends.
set -eu
/busybox mkdir -p /bin /dev /proc /machine /scratch /host
/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
exec </dev/null >/dev/console 2>&1
for module in /modules/*; do insmod "$module"; done

nine_p=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "$nine_p,ro,cache=loose" machine /machine
mount -t ext4 -o noatime,discard /dev/vda /scratch
# A file that an earlier boot changed would hide the machine's.
rm -rf /scratch/.overlay /scratch/tmp
mkdir -p /scratch/.overlay/upper /scratch/.overlay/work
mkdir -m 1777 /scratch/tmp
mount -t overlay overlay /host \
  -o lowerdir=/machine,upperdir=/scratch/.overlay/upper,workdir=/scratch/.overlay/work

mkdir -p /host/scratch
mount -o bind /scratch /host/scratch
mount -t proc proc /host/proc
mount -t sysfs sys /host/sys
mount -t cgroup2 cgroup /host/sys/fs/cgroup
echo +cpu +memory +pids +io >/host/sys/fs/cgroup/cgroup.subtree_control
mount -t devtmpfs dev /host/dev
mkdir /host/dev/pts /host/dev/shm /host/dev/job
mount -t devpts -o ptmxmode=666 devpts /host/dev/pts
mount -t tmpfs shm /host/dev/shm
mount -t 9p -o "$nine_p" job /host/dev/job
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
# What udev would do.
chmod 666 /dev/kvm /dev/fuse /dev/net/tun
ip link set lo up
hostname emulated-host

# A chroot would not do: it may not make user namespaces, and pivot_root refuses it.
cp /busybox /host/dev/busybox
exec switch_root /host /dev/busybox sh /dev/job/script
