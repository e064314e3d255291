# Queues, KV pressure and preemptions on a busy cluster.
version: 1
name: Rush hour
