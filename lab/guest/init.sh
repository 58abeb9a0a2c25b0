#!/busybox sh
# shellcheck shell=sh
# The guest's first process: makes the host's files its root, with writes kept in RAM.
set -e
for module in /mod/*; do /busybox insmod "$module"; done
/busybox mkdir -p /host /ram /root
options=trans=virtio,version=9p2000.L,msize=262144
/busybox mount -t 9p -o "$options,ro,cache=loose" host /host
/busybox mount -t tmpfs ram /ram
/busybox mkdir /ram/upper /ram/work
/busybox mount -t overlay -o lowerdir=/host,upperdir=/ram/upper,workdir=/ram/work root /root
/busybox mount -t proc proc /root/proc
/busybox mount -t sysfs sys /root/sys
/busybox mount -t devtmpfs dev /root/dev
/busybox mount -t tmpfs run /root/run
/busybox mkdir -p /root/run/out /root/run/lab /root/dev/shm
/busybox mount -t 9p -o "$options" scratch /root/run/lab
/busybox mount -o bind /root/run/lab/out /root/run/out
/busybox cp /busybox /root/run/busybox
exec /busybox switch_root /root /bin/bash /run/lab/guest/main.sh
