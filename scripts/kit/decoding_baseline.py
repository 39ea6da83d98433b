"""Times transformers' Llama as it decodes under torch.compile, with a static cache and graphs."""

import os
import statistics
import time

import torch
import transformers

from decoders import Decoder
from scripts.environment import ROOT
from scripts.kit.runner import Outcome
from scripts.reference import relative_error

# The first runs compile, and record the CUDA graph.
WARM_UPS = 2
RUNS = 3
# For the loop, not for precision: a token in the wrong place of the cache is off by far more.
TOLERANCE = 0.05


def make_llama(decoder: Decoder, device: str, dtype: torch.dtype) -> torch.nn.Module:
    config = transformers.LlamaConfig(
        vocab_size=decoder.vocabulary,
        hidden_size=decoder.width,
        intermediate_size=decoder.hidden,
        num_hidden_layers=decoder.layers,
        num_attention_heads=decoder.heads,
        num_key_value_heads=decoder.shared_heads,
        head_dim=decoder.head_width,
        tie_word_embeddings=decoder.tied,
        initializer_range=decoder.width**-0.5,
    )
    torch.manual_seed(0)
    with torch.device(device):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def time_decoding(
    decoder: Decoder, batch: int, prompt_tokens: int, new_tokens: int, rehearsal: bool
) -> Outcome:
    """Tokens stay on the GPU, so the host never waits between steps, as a server's would."""
    # A job that runs out of time while compiling gets further when it is tried again.
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(ROOT / "work" / "inductor")
    torch.set_grad_enabled(False)
    device = "cpu" if rehearsal else "cuda"
    synchronize = torch.get_device_module(device).synchronize
    model = make_llama(decoder, device, torch.float16)
    cache = transformers.StaticCache(model.config, max_cache_len=prompt_tokens + new_tokens)
    prompt = torch.randint(decoder.vocabulary, (batch, prompt_tokens), device=device)

    def step(ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits = model(ids, past_key_values=cache, use_cache=True, logits_to_keep=1).logits
        return logits.argmax(-1), logits

    # A rehearsal only traces, since Inductor would need a C++ compiler.
    how = {"backend": "eager"} if rehearsal else {"mode": "reduce-overhead"}
    decode = torch.compile(step, fullgraph=True, dynamic=False, **how)

    seconds = []
    for _ in range(WARM_UPS + RUNS):
        cache.reset()
        tokens = [step(prompt)[0]]
        synchronize()
        start = time.perf_counter()
        for _ in range(new_tokens - 1):
            token, logits = decode(tokens[-1])
            tokens.append(token.clone())  # The next replay overwrites the graph's outputs.
        synchronize()
        seconds.append((time.perf_counter() - start) / (new_tokens - 1))

    counters = torch._dynamo.utils.counters
    if counters["inductor"]["cudagraph_skips"] or counters["stats"]["unique_graphs"] != 1:
        raise AssertionError(f"the steps were not replays of one CUDA graph: {dict(counters)}")
    cached = logits[0, -1].float().cpu().numpy()
    text = torch.cat([prompt, *tokens[:-1]], dim=1)[:1]
    at_once = model(text, use_cache=False, logits_to_keep=1).logits[0, -1].float().cpu().numpy()
    if not (error := relative_error(cached, at_once)) < TOLERANCE:
        raise AssertionError(f"through the static cache, the logits are off by {error:.2e}")

    median = statistics.median(seconds[WARM_UPS:])
    return {
        "median_us": None if rehearsal else median * 1e6,
        "tokens_per_second": None if rehearsal else batch / median,
        "relative_error": error,
        "torch": torch.__version__,
        "transformers": transformers.__version__,
    }
