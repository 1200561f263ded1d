# What keeps a v0.1 grammar from collapsing, on top of the common callbacks. Each names what
# it needs of the model, and is left out for a model without that.
defaults:
  - common
  - _self_

tau:
  _target_: sprig.callbacks.tempering.TauAnneal
  initial: 2.0
  steps: 50000
eta:
  _target_: sprig.callbacks.tempering.EtaController
  every: 2000
  band: [0.5, 3.0]
  initial: 0.0
  limit: 1.5
  anneal_from: 180000
  anneal_steps: 20000
resurrection:
  _target_: sprig.callbacks.resurrection.Resurrection
  every: 2000
  until: 180000
  below: 0.1
  on_objects: false
health:
  _target_: sprig.callbacks.health.HealthAlarms
  every: 2000
