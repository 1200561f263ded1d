"""Lightning callbacks that a run may use. `conf/callbacks/` chooses them and sets their order."""
