"""Lists GPT-2's hot spots, and captures its MLP into problems/."""

import winnow
from gpt2 import load, options

chosen = options(__doc__)
model, batches = load(chosen.device, chosen.small)

print(winnow.hotspots(model, batches[0], use_cache=False).table(rows=9))
for tokens in batches:
    problem = winnow.capture(model, "transformer.h.0.mlp", tokens, out="problems", use_cache=False)
print(f"\ncaptured {problem}")
