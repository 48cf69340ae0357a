//! What people call our columns. [`crate::text::table::Schema`] says how these lists are read.

/// Our columns, each with some words.
type Words = &'static [(&'static str, &'static str)];

pub(crate) const TASK_ALIASES: Words = &[
    ("id", "taskid cloudletid task taskname cloudlet pid processid"),
    ("id", "jobid jobnumber jobno name jobname"),
    ("job", "jobid jobnumber jobno jobname workflow workflowid workflowname"),
    ("kind", "type class category application app program executable name jobname"),
    ("user", "username userid uid owner submitter"),
    ("start", "starttime started startedat startdate startts begin begintime"),
    (
        "end",
        "endtime finish finishtime finished finishedat ended endedat enddate endts stop stoptime completedat \
             completiontime completion",
    ),
    (
        "submit",
        "arrival submittime arrivaltime submitted submittedat submitdate submitts submission submissiontime \
                arrive arrived arrivedat arrivaldate release releasetime releasedate queued queuedat created \
                createdat creationtime enqueued enqueuetime readytime",
    ),
    ("submit", "timestamp datetime dt"),
    (
        "work",
        "runtime duration elapsed elapsedtime executiontime exectime runningtime length burst bursttime \
              servicetime processingtime actualruntime actualduration wallclock wallclocktime",
    ),
    (
        "estimate",
        "estimated estimatedruntime estimatedtime estimatedduration estimatedwork runtimeestimate \
                  timeestimate estruntime esttime estduration expectedruntime expectedtime expectedduration \
                  predictedruntime requestedtime reqtime timerequested requestedruntime userestimate",
    ),
    (
        "time_limit",
        "timeout walllimit walltimelimit runtimelimit maxruntime maxtime maxwalltime requestedwalltime \
                    reqwalltime walltimereq walltimerequested",
    ),
    ("work", "walltime"),
    ("time_limit", "walltime"),
    (
        "cores",
        "cpus processors threads cpu core vcpus vcpu cpucores procs nproc np pes pesnumber slots ntasks \
               cpuspertask corespertask",
    ),
    ("memory", "mem ram"),
    ("gpus", "gpu gres"),
    ("nodes", "nodecount machines"),
    ("used_cores", "usedcpus usedcpu coresused cpusused cpuused"),
    ("used_memory", "usedmem memoryused memused peakmemory peakmem memorypeak maxrss"),
    ("due", "duedate duetime dueat dueby deadlineat absolutedeadline"),
    ("priority", "prio"),
    (
        "after",
        "dependson dependencies parents depends dependency deps parent parentid parentids predecessors \
               predecessor preds requires prerequisites needs upstream blockedby waitfor",
    ),
    ("output", "outputsize"),
    ("machine", "node host hostname vm vmid"),
    ("command", "cmd cmdline commandline"),
    ("partition", "partitions queue queuename"),
    ("logged_wait", "waittime waitingtime wait queuewait queuetime"),
];

pub(crate) const TASK_HINTS: Words = &[
    ("work", "runtime duration elapsed cpu+time exec execution =time =seconds =secs =minutes =hours"),
    (
        "submit",
        "submit submitted submission arrival arrivals interarrival release queued created enqueue eligible =at =time =date =day",
    ),
    ("used_cores", "cpu+usage cpu+used cpu+util cpu+utilization cpu+utilisation cpu+percent cpu+pct %+cpu"),
    ("used_memory", "mem+usage memory+usage ram+usage ram+used rss"),
    (
        "cores",
        "cpu cpus core cores vcpu vcpus millicores proc procs processor processors thread threads ranks \
               parallelism ppn workers =width =size",
    ),
    ("memory", "mem memory ram vmem maxvmem"),
    ("gpus", "gpu gpus accelerators"),
    ("nodes", "nodes"),
    ("io", "io"),
    ("estimate", "estimate estimated est expected predicted"),
    ("time_limit", "timeout walltime time+limit =limit"),
    ("deadline", "deadline due sla"),
    ("priority", "priority prio nice"),
    (
        "after",
        "after depend depends dependent dependency dependencies dep deps parent parents child children \
               predecessor predecessors successor successors prerequisite prereq prereqs downstream blocks =before",
    ),
    ("command", "command =script"),
];

pub(crate) const CLUSTER_ALIASES: Words = &[
    ("name", "hostname nodename machine node server vm instance id"),
    ("name", "instancetype type"),
    ("count", "quantity nodes machines qty number servers instances vms"),
    ("cores", "cpus processors vcpus cpu core vcpu cpucores procs pes pesnumber"),
    ("memory", "mem ram realmemory"),
    ("gpus", "gpu gres"),
    ("speed", "mips speedfactor relativespeed"),
    ("partitions", "partition queue queues"),
    ("bandwidth", "bw networkbandwidth"),
    ("idle_watts", "idlepower poweridle wattsidle idle minwatts minpower staticpower"),
    ("peak_watts", "peakpower maxpower maxwatts powerpeak powermax wattspeak wattsmax peak busywatts busypower"),
    ("peak_watts", "watts power"),
    ("boot_time", "boot startuptime"),
    (
        "price_per_hour",
        "costperhour hourlyprice hourlycost hourlyrate priceperhr pricehour pricehr costperhr costhour \
                        costhr usdperhour price",
    ),
];

pub(crate) const CLUSTER_HINTS: Words = &[
    ("cores", "cpu cpus core cores vcpu vcpus processors threads slots"),
    ("memory", "mem memory ram"),
    ("gpus", "gpu gpus accelerators"),
    ("count", "count quantity qty replicas nodes machines instances =n =units =amount"),
    ("speed", "speed speedup mips ghz mhz clock frequency freq flops gflops tflops"),
    ("bandwidth", "bandwidth gbps =network"),
    ("idle_watts", "idle"),
    ("peak_watts", "watt watts wattage power tdp kw"),
    ("boot_time", "boot startup"),
    ("price_per_hour", "price cost usd eur hourly =rate =hr =h"),
];

const TIME: (&str, &str) = ("time", "timestamp datetime date when at from start starttime");

pub(crate) const EVENT_ALIASES: Words =
    &[TIME, ("machine", "node host hostname vm server name"), ("event", "action change type")];

pub(crate) const EVENT_HINTS: Words = &[("event", "end until duration")];

pub(crate) const SERIES_ALIASES: Words =
    &[TIME, ("value", "price intensity tariff cost priceperkwh electricityprice carbon carbonintensity co2")];

pub(crate) const USE_ALIASES: Words = &[
    ("id", "task taskid vm vmid vmname name machine instance job jobid"),
    ("time", "timestamp datetime date when at from t"),
    ("used_cores", "usedcpus usedcpu coresused cpusused cpuused"),
    ("cpu_percent", "cpupct cpu% %cpu cpuutilization cpuutilisation cpuutil"),
    ("used_memory", "usedmem memoryused memused rss"),
    ("cores", "cpus vcpus"),
    ("memory", "mem ram"),
    ("speed", "mips"),
];

pub(crate) const USE_HINTS: Words = &[("used_cores", "cpu usage use load"), ("used_memory", "mem+usage memory+usage")];
