# A dataset from `sprig data clevr`, with scenes replayed so that they are not forgotten.
defaults:
  - folder
  - _self_

replay: 0.2
