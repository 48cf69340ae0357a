"""Every built-in policy that applies, on generated tasks or on a file: 02_compare.py [WORKLOAD]."""

import sys

import loadloom

generated = loadloom.Recipe(count=2000, arrival="poisson:40/h", work="lognormal:10min,1", cores="choice:1,2,8")

comparison = loadloom.compare(sys.argv[1] if len(sys.argv) > 1 else generated, objective="mean_wait")
print(comparison)
print(comparison.table[["mean_wait", "max_wait"]].head())
comparison.report("comparison.html")
