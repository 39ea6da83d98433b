"""The random decoders can show a mistake in generation: their output depends on all their input."""

import numpy as np
import pytest

from decoders import ARCHITECTURES, FORMS, Decoder
from scripts.decoding import ReferenceDecoder
from scripts.reference import relative_error

PROMPT = list(range(10, 31))


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_output_varies_with_earlier_tokens_and_their_order(tmp_path, architecture, form, tied):
    reference = ReferenceDecoder(Decoder(architecture, form, tied=tied).write(tmp_path))
    decoded = reference.greedy(PROMPT, 32)
    assert len(set(decoded.ids)) >= 16
    for other in ([99, *PROMPT[1:]], [PROMPT[1], PROMPT[0], *PROMPT[2:]]):
        assert relative_error(reference.logits_of(other, decoded.ids), decoded.logits) > 1e-2
    at_once = reference.greedy(PROMPT + decoded.ids[:-1], 1).logits[0]
    assert relative_error(at_once, decoded.logits[-1]) < 1e-5


@pytest.mark.parametrize("form", FORMS)
def test_a_window_hides_exactly_the_tokens_before_it(tmp_path, form):
    reference = ReferenceDecoder(Decoder(form=form, layers=1, window=5).write(tmp_path))
    base, outside, inside = (
        reference.logits_of(prompt, [4, 5, 6])[-1]
        for prompt in ([7, 1, 2, 3], [8, 1, 2, 3], [7, 8, 2, 3])
    )
    np.testing.assert_array_equal(outside, base)
    assert relative_error(inside, base) > 1e-3
