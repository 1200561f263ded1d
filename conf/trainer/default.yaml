# Any other argument of Lightning's Trainer can be added: +trainer.NAME=VALUE.
accelerator: auto  # a CUDA GPU if there is one, else the CPU
devices: 1  # per node: a count, a list of GPU ids, or auto
num_nodes: 1
strategy: auto
threads: null  # per process; null: OMP_NUM_THREADS if set, else the job's cores
max_steps: 200000
max_time: null  # DD:HH:MM:SS of training, over all resumes
accumulate_grad_batches: 1  # splits data.batch_size into this many passes
log_every_n_steps: 50
