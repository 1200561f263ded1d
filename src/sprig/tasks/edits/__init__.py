"""The parts of `sprig.tasks.editing`."""
