#!/bin/sh
# Loadloom's Slurm job. It runs the tickets that come to its inbox, one at a time, until that is removed.
# Arguments: the inbox without its number, and `array` or `single`.
# The variables have a prefix, since commands would see a change to one that the user exports.
ll_folder=${1%/*} ll_nodes=$SLURMD_NODENAME ll_earlier=0 ll_idle=0
case $2 in
  array) ll_inbox=$1$SLURM_ARRAY_TASK_ID ll_job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID ;;
  *) ll_inbox=${1}0 ll_job=$SLURM_JOB_ID ;;
esac
[ -w "$ll_folder" ] || exit 1
[ "$SLURM_JOB_NUM_NODES" = 1 ] || ll_nodes=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | paste -s -d ' ' -)
ll_newline='
'

note() { echo "$*" >>"$ll_ticket"; }

# It counts short sleeps, so that time in which the job is suspended is left out.
time_limit() {
  while [ "$ll_sleeps" -gt 0 ]; do
    sleep "$ll_sleep" || return
    ll_sleeps=$((ll_sleeps - 1))
  done
  note overdue
}

# Succeeds if the command did, and left no process. Its arguments are the command's variables.
run() {
  note "began $ll_job $(date +%s.%N) $ll_earlier $SLURM_JOB_CPUS_PER_NODE $ll_nodes"
  if [ "$ll_sleeps" != 0 ]; then time_limit & fi
  # Every process of the command inherits the pipe as descriptor 9, so it stays open while any of them is left.
  {
    (
      export "$@" LOADLOOM_MACHINE="$ll_nodes"
      exec /bin/sh -c -- "$ll_command"
    ) </dev/null 9>&1 >"$ll_out" 2>"$ll_err"
    echo $?
    times
  } | {
    read -r ll_code && read -r ll_times && read -r ll_times || exit 1
    note "cpu $ll_times"
    ll_status=$ll_code
    [ "$ll_code" != 0 ] || timeout 2 cat >/dev/null || [ $? != 124 ] || { ll_status=1 && note unwaited; }
    note "ended $ll_code $(date +%s.%N)"
    exit "$ll_status"
  }
  ll_status=$?
  [ "$ll_sleeps" = 0 ] || kill $! 2>/dev/null
  return "$ll_status"
}

trap '[ -z "$ll_ticket" ] || note signalled; exit 143' TERM
while [ -d "$ll_inbox" ]; do
  for ll_open in "$ll_inbox"/*.open; do ll_name=${ll_open##*/}; done
  # Of this rename and the controller's removal of the ticket, only one can succeed.
  if [ -e "$ll_open" ] && mv -- "$ll_open" "$ll_folder/${ll_name%.open}.taken" 2>/dev/null; then
    ll_ticket=$ll_folder/${ll_name%.open}.taken
    . "$ll_ticket"
    run "$@" || exit
    ll_ticket='' ll_earlier=$((ll_earlier + 1)) ll_idle=0
  else
    ll_idle=$((ll_idle + 1))
    # After about five seconds it gives up its place, unless a ticket has just come.
    [ "$ll_idle" -lt 110 ] || rmdir -- "$ll_inbox" 2>/dev/null
    if [ "$ll_idle" -le 10 ]; then sleep 0.01; else sleep 0.05; fi
  fi
done
exit 0
