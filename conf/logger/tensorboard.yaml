_target_: lightning.pytorch.loggers.TensorBoardLogger
save_dir: ${run_dir}
name: tensorboard
version: ""  # one folder, so that a resume continues the curves
default_hp_metric: false
