"""Seeded random networks against LiteRT: what goes wrong only where operators meet."""

import pytest

from tests.operators.chains import Chain
from tests.operators.harness import Case

# Each quantized layer may round a tie the other way, and later layers carry that step on. Values spread over about
# 25 steps, so a misplaced axis or zero point is off by far more.
CHAINS = [
    *(Case(f"float-{seed}", (), lambda rng: Chain(rng, False).example(), tolerance=1e-4) for seed in range(200)),
    *(Case(f"int8-{seed}", (), lambda rng: Chain(rng, True).example(), steps=4) for seed in range(60)),
]
each_chain = pytest.mark.parametrize(
    "chain",
    [pytest.param(chain, id=chain.id, marks=[pytest.mark.slow] if i % 4 else []) for i, chain in enumerate(CHAINS)],
)


@each_chain
def test_reference(chain):
    chain.check(chain.in_reference())


@each_chain
@pytest.mark.parametrize("options", [{}, {"target": "cpu"}], ids=["portable", "cpu"])
def test_translator(chain, options):
    chain.check(chain.in_onnxruntime(**options))
