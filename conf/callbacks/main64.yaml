# v0.1's callbacks, with what a whole run needs to converge. docs/departures.md gives the reasons.
defaults:
  - v01
  - _self_

priming:  # never of trained weights
  _target_: sprig.callbacks.priming.Priming
  texels: ${if_set:${init_from},false,true}
  rules: ${if_set:${init_from},false,true}
colours:
  _target_: sprig.callbacks.colours.ColourSteps
  shares: [0.02, 0.02, 0.2, 1.0]  # of each step, by mixture component, the sharpest first
eta:
  band: [0.05, 0.1]
  limit: 0.5
