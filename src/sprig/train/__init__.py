"""Training: the `sprig-train` command, its LightningModule and the run folder."""
