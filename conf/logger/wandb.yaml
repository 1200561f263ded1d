_target_: sprig.train.loggers.Wandb  # Lightning's WandbLogger, and takes its arguments
mode: auto  # online if logged in, else offline; or offline, or disabled
project: sprig
entity: null
