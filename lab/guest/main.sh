#!/bin/bash
# Sets one guest up, runs the script once for each node that it holds, and powers off.
trap '/run/busybox poweroff -f' EXIT
set -e

# NODES, RAILS, DRIVER, FOLD, KERNEL, WORKDIR and ARGS, as the launcher wrote them.
# shellcheck source=/dev/null
source /run/lab/settings.sh
guest=${guest:?comes from the kernel command line}
export NODES RAILS DRIVER HOME=/run/home OUT=/run/out
export PATH=/run/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# Under emulation busybox starts much faster than programs that load libraries from the host.
/run/busybox mkdir -p /run/home /lib/modules
/run/busybox cp -r /run/lab/guest/bin /run/bin
/run/busybox ln -s /proc/self/fd /dev/fd
/run/busybox ln -sfn "$KERNEL"/lib/modules/* /lib/modules/
/run/busybox hostname "node$guest"

module=rdma_rxe
[ "$DRIVER" = rxe ] || module=siw
modprobe -qa crc32_generic crc32c_generic || true # only older kernels have these
modprobe -a rdma_ucm "$module"
FOLD=$FOLD bash /run/lab/guest/cable.sh "$guest"

nodes=$guest
((!FOLD)) || nodes=$(/run/busybox seq "$NODES")
cd "$WORKDIR"
set +e
for node in $nodes; do
    (
        export NODE=$node
        barrier booted
        bash /run/lab/script.sh "${ARGS[@]}" < /dev/null > "$OUT/node$node.log" 2>&1
        echo $? > "/run/lab/sync/status.$node"
        barrier finished # node 1 holds the switch, so nobody leaves early
    ) &
done
wait
