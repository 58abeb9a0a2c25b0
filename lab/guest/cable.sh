#!/bin/bash
# Usage: cable.sh GUEST
# Makes this guest's links, addresses and RDMA devices, and on guest 1 the switch.
# Commands are collected and run in batches, since starting a program is slow under emulation.
set -e
guest=$1

# QEMU's NICs appear as eth0, eth1, ... in the order the launcher listed them.
nic=0 host=("link set lo up") switch=() devices=()
for ((r = 0; r < RAILS; r++)); do
    switch+=("link add br$r up type bridge mcast_snooping 0")
    for ((i = 1; i <= NODES; i++)); do
        dev=n${i}r$r port=p${i}r$r
        if ((guest == 1)); then
            if ((FOLD || i == 1)); then
                host+=("link add $dev type veth peer name $port netns sw")
            else
                host+=("link set eth$((nic++)) netns sw name $port")
            fi
            switch+=("link set $port master br$r up")
        elif ((i == guest)); then
            host+=("link set eth$((nic++)) name $dev")
        fi
        ((FOLD || i == guest)) || continue
        printf -v mac '02:77:00:00:%02x:%02x' "$r" "$i"
        host+=("link set $dev address $mac up" "address add 10.77.$r.$i/24 dev $dev")
        devices+=("link add ${DRIVER}_$dev type $DRIVER netdev $dev")
        if ((FOLD)); then
            # Send from this address through its own link even when the target is local.
            table=$((1000 + r * 256 + i))
            host+=("route add 10.77.$r.0/24 dev $dev table $table")
            host+=("route add throw 10.77.$r.$i table $table")
            host+=("rule add pref 10 from 10.77.$r.$i iif lo table $table")
        fi
    done
done
if ((FOLD)); then
    host+=("rule add pref 100 table local" "rule del pref 0")
    echo 1 > /proc/sys/net/ipv4/conf/all/accept_local
fi
echo 1 > /proc/sys/net/ipv4/conf/all/arp_ignore

((guest != 1)) || ip netns add sw
printf '%s\n' "${host[@]}" | ip -batch -
((guest != 1)) || printf '%s\n' "${switch[@]}" | ip -n sw -batch -
printf '%s\n' "${devices[@]}" | rdma -b -
