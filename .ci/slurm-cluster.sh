#!/usr/bin/env bash
# A real three-node Slurm cluster with accounting, on one Debian machine, for tests.
#   slurm-cluster.sh install     install the Debian packages (as root)
#   slurm-cluster.sh up DIR      start; prints export lines: eval "$(slurm-cluster.sh up DIR)"
#   slurm-cluster.sh outage DIR  stop only the controller, while jobs go on; `up` brings it back
#   slurm-cluster.sh down DIR    cancel all jobs and stop
# The tests use the cluster that LOADLOOM_TEST_SLURM names, and never any other Slurm.
# All state is under DIR (keep it short: it holds Unix sockets). Five loopback ports are
# used, from SLURM_BASE_PORT. Node sizes are advertised, not enforced: there are no cgroups.
# SLURM_MORE_CONF has further lines for slurm.conf, which override those below.
set -euo pipefail
PATH=$PATH:/usr/sbin
port=${SLURM_BASE_PORT:-16817}
daemons="n1 n2 n3 slurmctld slurmdbd mariadb munge" # in stopping order

die() { echo "slurm-cluster: $*" >&2; exit 1; }
# A saved pid counts only while that process still carries this cluster's mark.
alive() { [ -f "$dir/$1.pid" ] && grep -qszxF "CLUSTER_DAEMON=$dir/$1" "/proc/$(cat "$dir/$1.pid")/environ"; }
start() {
  local name=$1; shift
  alive "$name" && return
  CLUSTER_DAEMON=$dir/$name setsid "$@" </dev/null >>"$dir/$name.log" 2>&1 &
  echo $! >"$dir/$name.pid"
}
retry() { local end=$((SECONDS + $1)); shift; until "$@" >/dev/null 2>&1; do [ $SECONDS -lt $end ] || return 1; sleep 0.1; done; }
await() { retry 90 "$@" || die "timed out on '$*'; see $dir/*.log"; }
gone() { ! alive "$1"; }
stop() {
  if alive "$1"; then
    kill "$(cat "$dir/$1.pid")"
    retry 15 gone "$1" || kill -KILL "$(cat "$dir/$1.pid")"
  fi
  rm -f "$dir/$1.pid"
}
outage() { stop slurmctld; }
listening() { ss -Hltn "sport = :$1" | grep -q .; }
nodes_up() { [ "$(sinfo -hN -p main -o %t | grep -cE '^(idle|mix|alloc|comp)$')" = 3 ]; }
no_jobs() { [ -z "$(squeue -h)" ]; }

install() {
  local pkgs="slurmctld slurmd slurmdbd slurm-client munge mariadb-server iproute2"
  [ "$(dpkg-query -Wf '${db:Status-Status}\n' $pkgs 2>&1 | sort -u)" = installed ] && return
  apt-get -o DPkg::Lock::Timeout=600 update
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y --no-install-recommends $pkgs
}

configure() {
  for p in $(seq "$port" $((port + 4))); do
    if listening "$p"; then die "port $p is taken; set SLURM_BASE_PORT"; fi
  done
  mkdir -p "$dir"/{state,run,spool/n1,spool/n2,spool/n3}
  (umask 077; head -c 128 /dev/urandom >"$dir/munge.key")
  mariadb-install-db --no-defaults --user="$me" --datadir="$dir/db" --tmpdir="$dir" --innodb-log-file-size=8M \
    --auth-root-socket-user="$me" --skip-test-db >"$dir/mariadb.log" 2>&1
  echo CgroupPlugin=cgroup/v1 >"$dir/cgroup.conf" # loaded but unused; the v2 plugin wants systemd
  (umask 077; cat >"$dir/slurmdbd.conf") <<END
AuthInfo=socket=$dir/munge.sock
CommunicationParameters=NoInAddrAny
DbdHost=localhost
DbdPort=$((port + 4))
SlurmUser=$me
PidFile=$dir/run/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=$me
END
  cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$me
SlurmdUser=$me
AuthInfo=socket=$dir/munge.sock
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool/%n
SlurmctldPidFile=$dir/run/slurmctld.pid
SlurmdPidFile=$dir/run/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
SchedulerParameters=${SLURM_SCHED_PARAMS:-batch_sched_delay=0,sched_min_interval=0,sched_interval=1}
ReturnToService=2
KillWait=2
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort=$((port + 4))
AccountingStoragePass=$dir/munge.sock
JobCompType=jobcomp/filetxt
JobCompLoc=$dir/jobcomp.txt
SlurmdParameters=config_overrides
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=$((port + 1)) CPUs=2 RealMemory=2000
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=$((port + 2)) CPUs=3 RealMemory=4000
NodeName=n3 NodeHostname=localhost NodeAddr=127.0.0.1 Port=$((port + 3)) CPUs=4 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
${SLURM_MORE_CONF:-}
END
}

up() {
  # Slurm binds either to every address or to the one that the host name resolves to.
  [[ $(getent ahostsv4 "$(hostname)") == "127.0.0.1 "* ]] || die "the host name must resolve to 127.0.0.1"
  trap down EXIT # a failed start leaves nothing running
  [ -f "$SLURM_CONF" ] || configure
  start munge munged -F --force --socket="$dir/munge.sock" --key-file="$dir/munge.key" \
    --pid-file="$dir/run/munge.pid" --seed-file="$dir/run/munge.seed"
  start mariadb mariadbd --no-defaults --user="$me" --datadir="$dir/db" --tmpdir="$dir" --socket="$dir/db.sock" \
    --skip-networking --innodb-log-file-size=8M --innodb-flush-log-at-trx-commit=0
  await munge -n --socket="$dir/munge.sock"
  await mariadb-admin --no-defaults --socket="$dir/db.sock" ping
  MYSQL_UNIX_PORT=$dir/db.sock start slurmdbd slurmdbd -D
  await sacctmgr -n list cluster
  start slurmctld slurmctld -D
  await listening "$(sed -n 's/^SlurmctldPort=//p' "$SLURM_CONF")"
  for n in n1 n2 n3; do start $n slurmd -D -N $n; done
  await nodes_up
  trap - EXIT
  printf 'export SLURM_CONF=%q LOADLOOM_TEST_SLURM=%q\n' "$SLURM_CONF" "$dir"
}

down() {
  # Jobs outlive slurmd, so end them first.
  if alive slurmctld; then timeout 10 scancel --partition=main || true; retry 15 no_jobs || true; fi
  for name in $daemons; do stop "$name"; done
}

case ${1:-}:$# in
  install:1) install ;;
  up:2 | outage:2 | down:2)
    dir=$(realpath -m "$2") me=$(id -un)
    export SLURM_CONF=$dir/slurm.conf
    "$1" ;;
  *) die "usage: install | up DIR | outage DIR | down DIR" ;;
esac
