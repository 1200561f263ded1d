accelerator: auto  # a CUDA GPU if there is one, else the CPU
devices: 1  # per node: a count, a list of GPU ids, or auto
num_nodes: 1
strategy: auto
threads: null  # per process; null: OMP_NUM_THREADS if set, else every core
max_steps: 200000
accumulate_grad_batches: 1  # splits data.batch_size into this many passes
log_every_n_steps: 50
