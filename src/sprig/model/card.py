"""The model card of an export. It says only what the weights and the config show."""

from sprig.model.sprig import SprigModel

CARD_FILE = "README.md"

_CARD = """\
---
library_name: sprig
pipeline_tag: text-to-image
tags: [probabilistic-grammar, exact-likelihood]
---

# A SPRIG model

A probabilistic grammar of {width}×{height} pictures. It draws them, parses them, and gives
their exact likelihood. These weights do not record their training data, scores or licence: add
those before sharing them.

| | |
|---|---|
| Kind | `{config.kind}` |
| Lattice | {config.grid} px grid, leaves of up to {config.leaf} px |
| Grammar | {model.n_symbols:,} nonterminals, {model.n_texels:,} texels |
| Parameters | {parameters:,} |
| Caption encoder | `{config.encoder}` |
| Files | `{weights}`, `config.json` |

## Use

It needs SPRIG, the `sprig-grammar` distribution. `MODEL` is this folder, or its id on the Hub.

```sh
sprig sample "" --model MODEL --out sample.png
sprig parse sample.png --model MODEL
sprig inspect --model MODEL
```

```python
from sprig import load_sprig, sample
from sprig.tasks.scoring import score

model = load_sprig("MODEL")
image = sample(model, "", seed=0)  # a PIL image; put your prompt in the quotes
print(score(model, image), "bits per subpixel")
```

To publish it, run `hf upload OWNER/NAME .` in this folder.
"""


def model_card(model: SprigModel, weights: str) -> str:
    config = model.config
    return _CARD.format(
        model=model,
        config=config,
        height=config.canvas[0],
        width=config.canvas[1],
        parameters=sum(parameter.numel() for parameter in model.parameters()),
        weights=weights,
    )
