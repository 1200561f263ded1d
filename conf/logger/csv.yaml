_target_: lightning.pytorch.loggers.CSVLogger
save_dir: ${run_dir}
name: csv  # each resume adds a version_N folder
