"""The definitions that FlashInfer judges by an evaluator of their own: indexers, samplers and sparse attention."""

import pytest
import safetensors.torch
import suite_samples as samples
import torch
from conftest import shared_folder
from suite_samples import write
from winnow.worker.sandboxed.sampler_rules import allowed_tokens

INDEXER = """import torch

def run(q_index_fp8, k_index_cache_fp8, weights, seq_lens, block_table):
    flat = k_index_cache_fp8.flatten(1)
    keys = flat[:, :32].reshape(-1, 8).view(torch.float8_e4m3fn).float() * flat[:, 32:].reshape(-1, 4).view(torch.float32)
    chosen = torch.full((2, 6), -1, dtype=torch.int32, device=flat.device)
    for row, length in enumerate(seq_lens.tolist()):
        tokens = (4 * block_table[row, :, None] + torch.arange(4, device=flat.device)).flatten()[:length]
        scores = weights[row] @ (q_index_fp8[row].float() @ keys[tokens].T).relu()
        best = tokens[scores.topk(min(6, length)).indices]
        chosen[row, : len(best)] = best
    return chosen
"""
SAMPLER = """import torch

def run(probs, top_k):
    ranked, order = probs.sort(-1, descending=True)
    kept = ranked * (torch.arange(8, device=probs.device) < top_k[:, None])
    return order.gather(1, torch.multinomial(kept, 1))[:, 0]
"""


def tensors(**shapes):
    return {name: {"dtype": dtype, "shape": [*map(str, shape)]} for name, (dtype, *shape) in shapes.items()}


def problem(root, name, blobs, **changes):
    """With one workload, whose inputs are random but for the blobs."""
    stored = {
        key: {"type": "safetensors", "path": "blob/all.safetensors", "tensor_key": key} for key in blobs
    }
    workload = {"uuid": "only", "axes": {}, "inputs": stored}
    path = write(root / "definitions" / "any.json", samples.definition(name=name, **changes) | {"axes": {}})
    write(root / "workloads" / "any.jsonl", samples.lines([{"definition": name, "workload": workload}]))
    (root / "blob").mkdir(exist_ok=True)
    integers = {key: torch.tensor(values, dtype=torch.int32) for key, values in blobs.items()}
    safetensors.torch.save_file(integers, root / "blob" / "all.safetensors")
    return path


@pytest.fixture(scope="module")
def indexer(worker_id):
    inputs = tensors(
        q_index_fp8=("float8_e4m3fn", 2, 3, 8),
        k_index_cache_fp8=("int8", 9, 4, 1, 12),
        weights=("float32", 2, 3),
        seq_lens=("int32", 2),
        block_table=("int32", 2, 4),
    )
    blobs = {"seq_lens": [15, 3], "block_table": [[7, 2, 5, 0], [8, 1, 1, 1]]}
    root, outputs = shared_folder() / f"indexer-{worker_id}", tensors(topk_indices=("int32", 2, 6))
    return problem(root, "dsa_topk_indexer_small", blobs, inputs=inputs, outputs=outputs, reference=INDEXER)


@pytest.fixture
def both(cli, server_environment, tmp_path):
    def run(definition, source, device="cpu"):
        options = (
            "--json",
            "--protocol",
            "native",
            "--no-timing",
            "--trials",
            2,
            "--seed",
            1,
            "--device",
            device,
        )
        done = cli(
            "eval", definition, write(tmp_path / "kernel.py", source), *options, env=server_environment
        )
        return done.json["verdict"], done.json["native"]["workloads"][0], done.json["findings"]

    return run


def test_an_indexer_may_give_its_tokens_in_any_order(indexer, both, device):
    verdict, native, _ = both(indexer, INDEXER.replace("return chosen", "return chosen.flip(1)"), device)
    assert (verdict, native["status"]) == ("correct", "PASSED")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (".relu()", "", "sorted scores of row 0"),
        ("return chosen", "chosen[0, 1] = chosen[0, 0]; return chosen", "row 0 names a token twice"),
        (
            "[:length]",
            "[: max(4, length)].flip(0)[:length]",
            "row 1 names a token that is not of its sequence",
        ),
        ("min(6, length)", "min(5, length)", "row 0 names 5 tokens, and the reference 6"),
    ],
)
def test_an_indexer_must_give_the_best_tokens_of_each_sequence(indexer, both, old, new, said):
    verdict, native, findings = both(indexer, INDEXER.replace(old, new))
    assert (verdict, native["status"]) == ("incorrect", "INCORRECT_NUMERICAL")
    assert said in native["log"] and said in findings[0]["message"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("kept, 1", "kept * 2, 1", ""),
        ("< top_k", "<= top_k", "outside the tokens that its row's limits allow"),
        ("[:, 0]", "[:, 0] + 8", "outside the vocabulary"),
        ("torch.multinomial(kept, 1)", "top_k[:, None].long() - 1", "in total variation"),
    ],
)
def test_a_sampler_is_judged_by_what_it_draws_and_how_often(both, worker_id, device, old, new, said):
    definition = problem(
        shared_folder() / f"sampler-{worker_id}",
        "top_k_sampling_from_probs_v8",
        {"top_k": [2, 5]},
        op_type="sampling",
        inputs=tensors(probs=("float32", 2, 8), top_k=("int32", 2)),
        outputs=tensors(samples=("int64", 2)),
        reference=SAMPLER,
    )
    verdict, native, _ = both(definition, SAMPLER.replace(old, new), device)
    assert (verdict, native["status"]) == (
        ("incorrect", "INCORRECT_NUMERICAL") if said else ("correct", "PASSED")
    )
    assert said in native["log"]


def test_the_tokens_that_a_sampler_may_draw():
    probs = torch.tensor([[0.1, 0.4, 0.2, 0.2, 0.1]]).expand(3, 5)
    by_count = allowed_tokens(probs, torch.tensor([2, 0, 9]), None)
    assert by_count.int().tolist() == [[0, 1, 1, 1, 0], [1] * 5, [1] * 5]
    by_mass = allowed_tokens(probs, None, torch.tensor([0.1, 0.76, 1.0]))
    assert by_mass.int().tolist() == [[0, 1, 0, 0, 0], [0, 1, 1, 1, 0], [1] * 5]


def test_sparse_attention_may_leave_out_its_second_output_only_by_the_suites_rules(both, tmp_path):
    reference = "def run(q):\n    return q.softmax(-1), q.logsumexp(-1)\n"
    shapes = {
        "inputs": tensors(q=("float32", 2, 8)),
        "outputs": tensors(out=("float32", 2, 8), lse=("float32", 2)),
    }
    for name, status in (
        ("dsa_sparse_attention_h16_ckv512_kpe64_topk2048_ps1", "PASSED"),
        ("other", "RUNTIME_ERROR"),
    ):
        definition = problem(tmp_path / name, name, {}, reference=reference, **shapes)
        verdict, native, _ = both(definition, reference.replace(", q.logsumexp(-1)", ""))
        assert (verdict, native["status"]) == ("incorrect", status)
