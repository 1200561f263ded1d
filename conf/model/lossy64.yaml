# words64 with a second view, for photographs and for lossy copies of scenes.
defaults:
  - words64
  - _self_

lossy: true
