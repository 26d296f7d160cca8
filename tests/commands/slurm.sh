#!/bin/bash
# Run a command beside a private single-node Slurm with two pretend GPUs. Needs root.
#   HLF_SLURM_ROOT=/where/it/is/unpacked tests/commands/slurm.sh COMMAND ...
set -eu

# Slurm listens on every interface, whatever it is told, so it gets a network of its own.
# In their own process namespace, its daemons and jobs end with this script.
if [ $$ != 1 ]; then
  exec unshare --net --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi
ip link set lo up
ip addr add 127.0.0.2/8 dev lo  # name lookup fails with only 127.0.0.1

root=${HLF_SLURM_ROOT:-}
libraries=$root/usr/lib/$(uname -m)-linux-gnu
host=$(hostname -s)
state=$(mktemp -d)
trap 'exec 2> /dev/null; kill -KILL $(jobs -p); wait; rm -rf "$state"' EXIT
export SLURM_CONF=$state/slurm.conf PATH=$root/usr/bin:$root/usr/sbin:$PATH
export LD_LIBRARY_PATH=$libraries:$libraries/slurm-wlm${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

mknod "$state/gpu0" c 1 3
mknod "$state/gpu1" c 1 5
echo "Name=gpu File=$state/gpu[0-1] Flags=nvidia_gpu_env" > "$state/gres.conf"
cat > "$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket,cred_expire=10
PluginDir=$libraries/slurm-wlm
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
MessageTimeout=60
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=2
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName=localhost NodeHostname=$host NodeAddr=127.0.0.1 CPUs=16 RealMemory=64000 Gres=gpu:2
PartitionName=test Nodes=localhost Default=YES State=UP
CONF

await() {
  for _ in $(seq 600); do
    eval "$1" > /dev/null 2>&1 && return
    sleep 0.2
  done
  cat "$state/log" >&2
  exit 1
}

mkdir "$state/controller" "$state/node"
for daemon in slurmctld slurmd slurmstepd; do  # each knows its part by its name
  ln -s "$root/usr/sbin/$daemon-wlm" "$state/$daemon"
done
mungekey --create --keyfile="$state/munge.key"
munged --foreground --force --key-file="$state/munge.key" --socket="$state/munge.socket" \
  --pid-file="$state/munge.pid" --seed-file="$state/munge.seed" >> "$state/log" 2>&1 &
await 'munge --no-input --socket="$state/munge.socket"'
setsid "$state/slurmctld" -D -c >> "$state/log" 2>&1 &
setsid "$state/slurmd" -D -N localhost -d "$state/slurmstepd" >> "$state/log" 2>&1 &
await 'sinfo --noheader --format=%T | grep -x idle'
"$@"
