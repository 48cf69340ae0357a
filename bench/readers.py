"""The readers: their time and memory as input grows, and how soon they refuse input past a limit."""

import gzip
import resource
import shutil
import subprocess
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

from harness import LOADLOOM, WORK, Command, Results, Unavailable, race
from log_samples import LOGS, Lines, joined, moment

MIB = 1 << 20
MEMORY_CAP = 2 * 10**9
RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def tasks(count: int) -> Lines:
    yield "id,submit,work,cores,memory,after"
    for i in range(count):
        yield f"t{i},{i / 4},{i % 977}.5,{1 + i % 8},{512 << i % 4},{f't{i - 1}' if i % 10 else ''}"


def scrambled(number: int) -> str:
    """A name in no order, as a hash is."""
    return f"{number * 0x9E3779B1 % 2**32:08x}"


def tasks_unordered(count: int) -> Lines:
    yield "id,submit,work,cores,memory,after"
    for i in range(count):
        parent = scrambled(i - 1 - i * 7 % min(i, 100)) if i % 10 else ""
        yield f"{scrambled(i)},{i / 4},{i % 977}.5,{1 + i % 8},{512 << i % 4},{parent}"


def spreadsheet(count: int) -> Lines:
    yield "ID;Submit;Work (min);Memory"
    for i in range(count):
        yield f'"task {i}";{moment(i, "%d/%m/%Y %H:%M:%S")};{i % 977},5;{1 + i % 8} GiB'


def cluster(count: int) -> Lines:
    yield "name,cores,speed,memory"
    for i in range(count):
        yield f"node{i},{4 << i % 4},{1 + i % 7 / 10},{1 + i % 5}GiB"


def cluster_unordered(count: int) -> Lines:
    yield "name,cores,speed,memory"
    for i in range(count):
        yield f"{scrambled(i)},{4 << i % 4},{1 + i % 7 / 10},{1 + i % 5}GiB"


def cluster_toml(count: int) -> Lines:
    for i in range(count):
        yield f'[[machine]]\nname = "node{i}"\ncores = {4 << i % 4}'


def swf(count: int) -> Lines:
    yield "; MaxProcs: 64"
    for i in range(count):
        yield f"{i + 1} {i * 9} 5 {i % 977} {1 + i % 32} -1 -1 -1 1000 2048 1 {i % 50} 1 {i % 9} 1 -1 -1 -1"


def nextflow(count: int) -> Lines:
    yield "task_id\tname\tsubmit\trealtime\tcpus\tpeak_rss"
    for i in range(count):
        yield f"{i}\tSTEP{i % 9} (s{i})\t{1_700_000_000_000 + i * 250}\t{i % 977}s\t{1 + i % 8}\t{i % 900} MB"


def etc(count: int) -> Lines:
    yield f"{count} 16"
    for i in range(count):
        yield " ".join(str((i + 31 * machine) % 977) for machine in range(16))


def alibaba(count: int) -> Lines:
    names = ["M1", "M2", "R3_1_2", "J4_3", "R5_3_4"]
    for i in range(count):
        yield f"{names[i % 5]},{1 + i % 90},j_{i // 5},1,Terminated,{i + 1},{i + 1 + i % 97},100,0.3"


def alibaba_gpu(count: int) -> Lines:
    yield "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time"
    for i in range(count):
        yield f"pod-{i},{500 << i % 4},4096,1,500,{'T4|A10' if i % 3 else ''},{i},{i + 9 + i % 977},{i + 5}"


def dax(count: int) -> Lines:
    yield "<adag>"
    for i in range(count):
        uses = f'<uses file="f{i}" link="output" size="9"/><uses file="f{i - 1}" link="input"/>'
        yield f'<job id="t{i}" name="step" runtime="{i % 977}">{uses}</job>'
    for i in range(1, count):
        yield f'<child ref="t{i}"><parent ref="t{i - 1}"/></child>'
    yield "</adag>"


def wfformat(count: int) -> Lines:
    yield '{"schemaVersion": "1.5", "workflow": {"specification": {"tasks": ['
    yield from joined({"id": f"t{i}", "parents": [f"t{i - 1}"] if i else [], "outputFiles": [f"f{i}"]} for i in range(count))
    yield ']}, "execution": {"tasks": ['
    yield from joined({"id": f"t{i}", "runtimeInSeconds": i % 977} for i in range(count))
    yield "]}}}"


def kubernetes(count: int) -> Lines:
    def pod(i: int) -> object:
        ended = [{"state": {"terminated": {"finishedAt": moment(i + 9 + i % 977) + "Z"}}}]
        return {
            "kind": "Pod",
            "metadata": {"name": f"pod-{i}", "namespace": "lab", "creationTimestamp": moment(i) + "Z"},
            "spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": f"{100 + i % 9}m"}}}]},
            "status": {"phase": "Succeeded", "startTime": moment(i + 5) + "Z", "containerStatuses": ended},
        }

    yield '{"apiVersion": "v1", "kind": "List", "items": ['
    yield from joined(map(pod, range(count)))
    yield "]}"


def sacct(count: int) -> Lines:
    yield "JobID|User|Partition|Submit|Start|Elapsed|Timelimit|NCPUS|NNodes|ReqMem|MaxRSS|State"
    for i in range(count):
        times = f"{moment(i)}|{moment(i + 5)}|00:{i % 60:02}:07"
        yield f"{i + 1}|user{i % 50}|short|{times}|01:00:00|{1 + i % 8}|1|2Gc||COMPLETED"
        yield f"{i + 1}.batch|||{times}||{1 + i % 8}|1||{i % 977}M|COMPLETED"


def slurm_nodes(count: int) -> Lines:
    for i in range(count):
        yield f"NodeName=n{i} CPUTot={4 << i % 4} RealMemory=64000 Gres=(null) Partitions=short,long"


def as_text(path: Path, lines: Lines) -> None:
    with path.open("w") as file:
        file.writelines(line + "\n" for line in lines)


def as_gzip(path: Path, lines: Lines) -> None:
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.writelines(line + "\n" for line in lines)


def as_parquet(path: Path, lines: Lines) -> None:
    text = path.with_suffix(".csv")
    as_text(text, lines)
    subprocess.run([LOADLOOM, "convert", text, "--to", "parquet", "-o", path], check=True)
    text.unlink()


def as_xlsx(path: Path, lines: Lines) -> None:
    def link(kind: str, target: str) -> str:
        return f'<Relationships><Relationship Id="r" Type="{RELATION}/{kind}" Target="{target}"/></Relationships>'

    def cell(text: str) -> str:
        return f"<c><v>{text}</v></c>" if text[:1].isdigit() else f'<c t="inlineStr"><is><t>{text}</t></is></c>'

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("_rels/.rels", link("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", link("worksheet", "sheet.xml"))
        sheets = '<sheets><sheet name="Tasks" sheetId="1" r:id="r"/></sheets>'
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{RELATION}">{sheets}</workbook>')
        with book.open("xl/sheet.xml", "w") as sheet:
            sheet.write(b"<worksheet><sheetData>")
            sheet.writelines(f"<row>{''.join(map(cell, line.split(',')))}</row>".encode() for line in lines)
            sheet.write(b"</sheetData></worksheet>")


# Each reader's name, its input, how that is stored, and the smaller number of tasks or machines.
READERS: list[tuple[str, Callable[[int], Lines], Callable[[Path, Lines], None], int]] = [
    ("tasks", tasks, as_text, 200_000),
    ("tasks-unordered", tasks_unordered, as_text, 200_000),
    ("tasks-gzip", tasks, as_gzip, 200_000),
    ("tasks-spelled", spreadsheet, as_text, 30_000),
    ("tasks-xlsx", tasks, as_xlsx, 20_000),
    ("tasks-parquet", tasks, as_parquet, 50_000),
    ("cluster", cluster, as_text, 100_000),
    ("cluster-unordered", cluster_unordered, as_text, 100_000),
    ("cluster-toml", cluster_toml, as_text, 18_000),
    ("swf", swf, as_text, 100_000),
    ("nextflow", nextflow, as_text, 50_000),
    ("etc", etc, as_text, 30_000),
    ("alibaba-2018", alibaba, as_text, 100_000),
    ("alibaba-gpu-2023", alibaba_gpu, as_text, 50_000),
    ("dax", dax, as_text, 20_000),
    ("wfformat", wfformat, as_text, 20_000),
    ("kubernetes", kubernetes, as_text, 15_000),
    ("sacct", sacct, as_text, 30_000),
    ("slurm-nodes", slurm_nodes, as_text, 30_000),
    *((lines.__name__.replace("_", "-"), lines, as_text, 20_000) for lines in LOGS),
]


def megabytes(command: Command) -> float:
    """The peak memory. That of a child of this process starts from this one's size, which would hide a small input's."""
    if not (gnu_time := shutil.which("time")):
        raise Unavailable("install GNU time: apt-get install time")
    done = subprocess.run([gnu_time, "--format=%M", *command], capture_output=True, text=True, check=True)
    return int(done.stderr.split()[-1]) * 1024 / 1e6


def readers(results: Results) -> None:
    for name, lines, store, count in READERS:
        sizes = [10 * count, count]
        paths = [WORK / f"reader-{name}-{size}" for size in sizes]
        for size, path in zip(sizes, paths, strict=True):
            if not path.exists():
                store(path.with_suffix(".partial"), lines(size))
                path.with_suffix(".partial").rename(path)
        commands: list[Command] = [[LOADLOOM, "inspect", path, "--json"] for path in paths]
        many, few = race(*commands)
        if [measure.json.get("tasks", measure.json.get("machines")) for measure in (many, few)] != sizes:
            raise SystemExit(f"{name}: not all of the input was read")
        results.ratio_at_most(f"{name}: time for {10 * count:,} over {count:,}", many, few, 12)
        more, less = map(megabytes, commands)
        results.at_most(f"{name}: memory for the same", more / less, 12, f"{more:.0f} MB / {less:.0f} MB")


# What is past a limit, the beginning of its text, what then repeats for so many MiB, and words of the refusal.
EXCESSES = [
    ("100 million tasks", "work\n", "1\n", 191, "100 million"),
    ("5 million machines, a row each", "cores,speed\n", "1,1\n", 20, "5000000"),
    ("a count of 10^12", "cores,count\n1,1e12\n", "\n", 1, "5000000"),
    ("a host range of 10^12", "NodeName=n[1-1000000000000] CPUs=1\n", "\n", 1, "5000000"),
    ("a line of 64 MiB", "work\n", "1", 65, "64 MiB"),
    ("8 GiB of text", "work,command\n", "1," + "x" * 1021 + "\n", 8200, "8 GiB"),
    ("a workflow of 2 GiB", "<adag>", "<a/>", 2049, "2048 MiB"),
    ("nesting in XML", "<adag>", "<a>", 60, "64 deep"),
    ("100 million records of PBS", "01/13/2024 00:00:00;Q;1;queue=q\n", "01/13/2024 00:00:00;Q;1;\n", 2500, "100 million"),
    ("a record of LSF of 64 MiB", '"JOB_FINISH" "', "a line\n", 80, "does not end"),
    ("JSON of 3 GiB", '{"sinfo": [', " ", 3073, "3072 MiB"),
    ("5 million nodes of sinfo", "NODELIST CPUS\n", "n[1-999999] 1\n", 1, "5000000"),
    ("TOML of 8 MiB", "[[machine]]\n", "# comment\n", 9, "8 MiB"),
]


def limits(results: Results) -> None:
    """Each input is packed with gzip, the slowest to unpack, and read with 2 GB of address space."""
    path = WORK / "excess.gz"
    for what, head, piece, mebibytes, words in EXCESSES:
        path.write_bytes(gzip.compress(head.encode()) + gzip.compress(piece.encode() * (MIB // len(piece))) * mebibytes)
        began = time.perf_counter()
        done = subprocess.run(
            [LOADLOOM, "inspect", path],
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
        )
        if done.returncode != 2 or words not in done.stderr:
            raise SystemExit(f"past {what}: exit code {done.returncode}, and {done.stderr}")
        results.at_most(f"seconds to refuse: {what}", time.perf_counter() - began, 10)


BENCHMARKS = [readers, limits]
