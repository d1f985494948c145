"""The workloads, written for each system as its users would write them.

A port has `start(device)`, which gives its version, and `synchronize()`. For each workload that it can
express it has a function of that name. That takes the inputs and gives two functions: the step to time, and
one that reads the first step's result as a NumPy array. No kernel is built before the first step.
"""
