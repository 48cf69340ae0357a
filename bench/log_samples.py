"""Logs and traces of any length, for the benchmarks of the readers."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

Lines = Iterator[str]
EPOCH = 1_705_104_000


def moment(seconds: int, pattern: str = "%Y-%m-%dT%H:%M:%S") -> str:
    return (datetime(2024, 1, 13) + timedelta(seconds=seconds)).strftime(pattern)


def joined(items: Iterable[object]) -> Lines:
    for at, item in enumerate(items):
        yield ("," if at else "") + json.dumps(item)


def runs(count: int) -> Iterator[tuple[int, int, int, int]]:
    """Each job's number, and the seconds of its submit, its start and its end."""
    for i in range(count):
        yield i + 1, i, i + 5, i + 6 + i % 977


def pbs(count: int) -> Lines:
    for i, submit, start, end in runs(count):
        times = f"qtime={EPOCH + submit} start={EPOCH + start} end={EPOCH + end}"
        yield f"01/13/2024 00:00:00;E;{i}.head;user=u{i % 50} queue=q {times} exec_host=n{i % 99}/0*4 Resource_List.mem=2gb"


def lsf(count: int) -> Lines:
    for i, submit, start, end in runs(count):
        head = f'"JOB_FINISH" "9.1" {EPOCH + end} {i} 1 1 4 {EPOCH + submit} 0 0 {EPOCH + start} "u{i % 50}" "q"'
        yield head + ' ""' * 9 + f' 0 1 "4*n{i % 99}" 64 1.0 "fit" "./fit"' + " -1" * 19 + ' "" "p" 0 4 "" "" 0 2048 0'


def grid_engine(count: int) -> Lines:
    for i, submit, start, end in runs(count):
        times = f"{EPOCH + submit}:{EPOCH + start}:{EPOCH + end}"
        yield (
            f"q:n1:g:u{i % 50}:fit:{i}:sge:0:{times}"
            + ":0" * 20
            + ":NONE:d:NONE:4:0:1.0:0.0:0.0:-l h_rt=999:0.0:NONE:0.0:0:0"
        )


def jobcomp(count: int) -> Lines:
    for i, submit, start, end in runs(count):
        times = f"StartTime={moment(start)} EndTime={moment(end)} SubmitTime={moment(submit)}"
        yield f"JobId={i} UserId=u{i % 50}(1) Name=fit JobState=COMPLETED TimeLimit=60 {times} NodeCnt=1 ProcCnt=4"


def sacct_json(count: int) -> Lines:
    def job(i: int, submit: int, start: int, end: int) -> object:
        times = {"submission": EPOCH + submit, "start": EPOCH + start, "end": EPOCH + end, "elapsed": end - start}
        return {"job_id": i, "user": f"u{i % 50}", "time": times, "tres": {"allocated": [{"type": "cpu", "count": 4}]}}

    yield '{"jobs": ['
    yield from joined(job(*run) for run in runs(count))
    yield "]}"


def sacct_table(count: int) -> Lines:
    yield f"{'JobID':12} {'Submit':>19} {'Start':>19} {'End':>19} {'NCPUS':>10}"
    yield " ".join("-" * width for width in [12, 19, 19, 19, 10])
    for i, submit, start, end in runs(count):
        yield f"{i:<12} {moment(submit)} {moment(start)} {moment(end)} {4:10}"


def sinfo(count: int) -> Lines:
    yield "NODELIST|PARTITION|CPUS|MEMORY|STATE"
    for i in range(2 * count):
        yield f"n{i // 2}|{'short' if i % 2 else 'long'}|8|64000|idle"


def sinfo_json(count: int) -> Lines:
    yield '{"nodes": ['
    yield from joined({"name": f"n{i}", "cpus": 8, "real_memory": 64000, "partitions": ["short"]} for i in range(count))
    yield "]}"


def google_2011(count: int) -> Lines:
    for i, *times in runs(count):
        for time, kind in zip(times, [0, 1, 4], strict=True):
            yield f"{time}000000,,{i // 9},{i % 9},,{kind},u{i % 50}=,1,9,0.125,0.01,0.01,0"


def google_2019(count: int) -> Lines:
    for i, *times in runs(count):
        for time, kind in zip(times, "036", strict=True):
            task = {"collection_id": str(i // 9), "instance_index": str(i % 9), "resource_request": {"cpus": 0.125}}
            yield json.dumps({"time": f"{time}000000", "type": kind, **task})


def philly(count: int) -> Lines:
    def job(i: int, submit: int, start: int, end: int) -> object:
        attempt = {"start_time": moment(start), "end_time": moment(end), "detail": [{"ip": "m1", "gpus": ["gpu0"]}]}
        return {"jobid": f"application_{i}", "submitted_time": moment(submit), "attempts": [attempt]}

    yield "["
    yield from joined(job(*run) for run in runs(count))
    yield "]"


def batsim(count: int) -> Lines:
    yield '{"nb_res": 64, "jobs": ['
    yield from joined({"id": i, "subtime": i, "res": 4, "profile": str(i)} for i in range(count))
    yield '], "profiles": '
    yield json.dumps({str(i): {"type": "delay", "delay": i % 977} for i in range(count)})
    yield "}"


def azure(count: int) -> Lines:
    for i, _, start, end in runs(count):
        yield f"vm{i * 0x9E3779B1 % 2**32:08x}=,s{i % 50}=,d{i // 9}=,{start},{end},90,10,50,Interactive,2,3.5"


def gwf(count: int) -> Lines:
    yield "WorkflowID,JobID,SubmitTime,RunTime,NProcs,ReqNProcs,Dependencies"
    for i in range(count):
        yield f"{i // 10},{i},{i},{i % 977},1,1,{i - 1 if i % 10 else ''}"


def opendc(count: int) -> Lines:
    yield "id,submission_time,duration,cpu_count,cpu_capacity,mem_capacity"
    for i, submit, start, end in runs(count):
        yield f"{i},{EPOCH + submit}000,{end - start}000,16,33600.0,100000"


def parallel(count: int) -> Lines:
    yield "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand"
    for i, _, start, end in runs(count):
        yield f"{i}\t:\t{EPOCH + start}.5\t{end - start:10.3f}\t0\t0\t0\t0\t./fit {i}"


LOGS = [pbs, lsf, grid_engine, jobcomp, sacct_json, sacct_table, sinfo, sinfo_json]
LOGS += [google_2011, google_2019, philly, batsim, azure, gwf, opendc, parallel]
