#!/bin/sh
# Loadloom's Slurm job. Arguments: the ticket, the command, its two output files, and variables for it.
ticket=$1 command=$2 out=$3 err=$4
shift 4
# Of this rename and the controller's removal of the ticket, only one can succeed.
mv -- "$ticket.open" "$ticket.taken" 2>/dev/null || exit 0
echo "began $SLURM_JOB_ID $(date +%s.%N)" >>"$ticket.taken"
# Every process of the command inherits the pipe as descriptor 9, so it stays open while any of them is left.
{
  env "$@" /bin/sh -c -- "$command" </dev/null 9>&1 >"$out" 2>"$err"
  echo $?
} | {
  read -r code || exit 1
  [ "$code" != 0 ] || timeout 2 cat >/dev/null || [ $? != 124 ] || echo unwaited >>"$ticket.taken"
  echo "ended $code $(date +%s.%N)" >>"$ticket.taken"
  exit "$code"
}
