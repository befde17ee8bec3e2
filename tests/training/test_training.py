import re
import sys

import numpy as np
import pytest
import tomlkit
import torch

import support
import towns
from semsense.errors import SemsenseError
from semsense.evaluation import losses, monitor
from semsense.evaluation.running import run_study
from semsense.inputs import open_model
from semsense.models import SHIPPED, Network, QuantizerRanges
from semsense.receiver.features import FeatureExtractor, complex_planes, levels_db
from semsense.receiver.quantizer import Quantizer
from semsense.simulate import scenes
from semsense.training import loop, signal_code, spectra
from semsense.training.end_to_end import matched_loss
from semsense.training.export import write_network
from semsense.training.link import quantize
from semsense.training.recipe import load_recipe
from semsense.training.stft_scenes import StftBank

SMALL = {
    "compact": {"bank": 12, "batch": 16},
    "paper": {"bank": 4, "batch": 2},
    "light-fixed": {"bank": 6, "batch": 8},
    "amc": {"examples": 40, "batch": 8},
    "tacan": {"batch": 100},
    "tacan-paper": {"episodes": 1, "cloning": 0.4, "cloning_epochs": 1, "epochs": 1, "batch": 400},
}


def small(name, steps=2):
    return load_recipe(name).changed(steps=steps, **SMALL[name])


@pytest.mark.parametrize("name", SMALL)
def test_each_recipe_trains_and_onnx_equals_torch(name, tmp_path):
    task = loop.train(small(name), tmp_path)
    rng = np.random.default_rng(0)
    for path in tmp_path.glob("*.onnx"):
        network = Network(path.read_bytes())
        inputs = {
            key: rng.random(
                [n if isinstance(n, int) else 3 + 4 * axis for axis, n in enumerate(shape)],
                np.float32,
            )
            for key, shape in network.shapes.items()
        }
        inputs |= {key: inputs[key].round() for key in inputs if key == "alive"}
        module = getattr(task, path.stem, None) or task.network
        if name == "compact" and path.stem == "encoder":  # untrained, it finds nothing
            torch.nn.init.constant_(module.head.bias, 1.0)
            write_network(path, module, {"features": (30 * torch.rand(2, 128), 1)})
            network, inputs = Network(path.read_bytes()), {"features": 30 * inputs["features"]}
        with torch.no_grad():
            expected = module(*map(torch.from_numpy, inputs.values()))
        for got, wanted in zip(
            network(**inputs), [expected] if torch.is_tensor(expected) else expected, strict=True
        ):
            np.testing.assert_allclose(got, wanted, atol=2e-3, rtol=1e-3)
        assert str(support.ROOT).encode() not in path.read_bytes()


@pytest.mark.parametrize("folder", sorted(SHIPPED.iterdir()), ids=lambda folder: folder.name)
def test_a_shipped_model_is_small_and_documented(folder):
    assert sum(path.stat().st_size for path in folder.iterdir()) < 5e6
    assert (folder / "README.md").read_text().startswith(f"# {folder.name}\n")
    assert load_recipe(folder.name).steps > 100


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr("semsense.training.compact.Compact.export", lambda *_: None)
    recipe = small("compact", 6)
    whole = loop.train(recipe, tmp_path / "whole").state_dict()
    with monkeypatch.context() as patch:
        step = loop._Run._step

        def interrupted(run, means):
            if run.step == 3:
                raise KeyboardInterrupt
            step(run, means)

        patch.setattr(loop._Run, "_step", interrupted)
        patch.setattr(loop, "_SAVE_EVERY_S", 0)
        with pytest.raises(KeyboardInterrupt):
            loop.train(recipe, tmp_path / "parts")
    assert torch.load(tmp_path / "parts" / loop.CHECKPOINT)["step"] == 3
    for name, value in loop.train(recipe, tmp_path / "parts").state_dict().items():
        assert torch.equal(value, whole[name])
    with pytest.raises(SemsenseError, match="another recipe"):
        loop.train(recipe.changed(seed=9), tmp_path / "parts")


def test_two_ranks_end_with_the_same_weights(tmp_path, spawn):
    script = tmp_path / "ranks.py"
    script.write_text(
        "import os, pathlib, torch\n"
        "from semsense.training import loop, recipe\n"
        "brief = recipe.load_recipe('light-rate').changed(steps=3, bank=6, batch=8)\n"
        "task = loop.train(brief, pathlib.Path('model'))\n"
        "torch.save(dict(task.named_parameters()), os.environ['RANK'] + '.pt')\n"
    )
    port = support.free_address().rpartition(":")[2]
    options = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port]
    ranks = spawn(sys.executable, "-m", "torch.distributed.run", *options, script, cwd=tmp_path)
    errors = ranks.communicate(timeout=400)[1]
    assert ranks.returncode == 0, errors
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert (tmp_path / "model/manifest.json").exists()


def test_the_manuals_own_parts_train_evaluate_and_run_in_the_blocks(tmp_path):
    code = re.search(
        r"```python\n(# mine\.py.*?)```", (support.ROOT / "docs/training.md").read_text(), re.S
    )[1]
    (tmp_path / "mine.py").write_text(code)
    (tmp_path / "recipe.toml").write_text(
        tomlkit.dumps(load_recipe("light-rate").changed(bank=30).model_dump(exclude_none=True))
    )
    parts = ["--encoder", "mine:Encoder", "--decoder", "mine:Decoder"]
    support.semsense("train", "recipe.toml", *parts, "--steps", 40, "--out", "model", cwd=tmp_path)
    site = support.write_site(tmp_path, support.settings(model="model"))
    lines = support.json_lines(support.semsense("run", site).stdout)
    assert len(lines) == 12
    assert all(
        e["radius_m"] is None and 0 < e["x_m"] < 1000 for line in lines for e in line["emitters"]
    )

    study = monitor.study(1, 24, [str(tmp_path / "model")], None, None, None)
    tables = run_study(study, tmp_path / "results")
    error_m = {row["model"]: row["RMSE m"] for row in tables[0].rows if row["case"] == "no loss"}
    assert error_m["compact"] < min(
        error_m["paper"], error_m["weighted centroid"], error_m[str(tmp_path / "model")]
    )
    assert len(list((tmp_path / "results").glob("*.png"))) == 4
    assert len((tmp_path / "results/records.jsonl").read_text().splitlines()) == 24 * 3 * 7


def test_the_paper_model_runs_in_the_same_blocks(tmp_path):
    site = support.write_site(tmp_path, support.settings(model="paper"))
    lines = support.json_lines(support.semsense("run", site).stdout)
    assert len(lines) == 12
    assert all(line["emitters"] and line["emitters"][0]["freq_hz"] is None for line in lines)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_training_quantizes_as_the_receiver_does(bits):
    latents = np.random.default_rng(0).uniform(-0.2, 1.2, (50, 16)).astype(np.float32)
    live = Quantizer(QuantizerRanges(bits=bits, low=[0] * 16, high=[1] * 16))
    np.testing.assert_allclose(
        quantize(torch.from_numpy(latents), bits), live.latents(live.codes(latents)), atol=1e-6
    )


def test_three_signals_survive_sixteen_latents():
    signals = signal_code.Signals(
        *torch.tensor([[-0.31, 0.0, 0.4], [0.05, 0.2, 0.1], [61.3, 2.0, 17.0], [1.0, 0.55, 0.1]])
    )
    back = signal_code.from_latents(signal_code.to_latents(signals))
    for got, sent, step in zip(back, signals, (0.002, 0.012, 0.19, 0.11), strict=True):
        np.testing.assert_allclose(got[:2], sent[:2], atol=step)
    assert back.confidence[2] == 0


def test_drawn_scenes_have_the_levels_of_real_iq():
    rng, extractor = (
        np.random.default_rng(0),
        FeatureExtractor(open_model(support.site()).manifest.features, 40e6, 0.001),
    )
    real = extractor.push(
        np.concatenate([scenes.Scene(0, i).heard(0, rng.uniform(0, 1000, 2)) for i in range(300)])
    )[1]
    drawn = levels_db(spectra.Bank(rng, 90).draw(rng, 2000, 1, 0).spectra[:, 0], 128)
    planes = complex_planes(StftBank(rng, 60).draw(rng, 300, 1)["frames"])
    for levels in (drawn, levels_db((planes**2).sum((1, 2)), 128)):
        np.testing.assert_allclose(
            np.quantile(levels, [0.02, 0.4]), np.quantile(real, [0.02, 0.4]), atol=0.08
        )
        np.testing.assert_allclose(
            np.quantile(levels, [0.9, 0.97]), np.quantile(real, [0.9, 0.97]), atol=2.5
        )


def test_the_set_loss_ignores_the_order_of_slots():
    torch.manual_seed(0)
    existence, places, truth = (
        torch.randn(5, 3),
        torch.rand(5, 3, 2),
        (torch.tensor([[1.0, 1, 0]] * 5), torch.rand(5, 3, 2)),
    )
    assert matched_loss(existence, places, *truth) == pytest.approx(
        matched_loss(existence.flip(1), places.flip(1), *truth)
    )


def test_link_models_lose_what_they_should():
    aloha = losses.slotted_aloha(0, (20_000, 4), 5)
    assert aloha.mean() == pytest.approx(0.8**3, abs=0.01)
    assert 3 not in aloha.sum(1)  # a collision takes two
    bursts = losses.bursts(0, (50_000, 4), 0.3)
    assert bursts.mean() == pytest.approx(0.7, abs=0.02)
    assert (~bursts).sum() / (bursts[:-1] & ~bursts[1:]).sum() == pytest.approx(20, rel=0.1)


def test_the_field_model_trains_in_its_two_stages(tmp_path):
    encoder = load_recipe(str(SHIPPED / "field/encoder.toml")).changed(steps=2, towns=2, batch=4)
    loop.train(encoder, tmp_path / "encoder")
    loop.train(load_recipe("field").changed(steps=2, towns=2, batch=32), tmp_path / "field")
    shapes = Network((tmp_path / "encoder/encoder.onnx").read_bytes()).shapes
    assert shapes["levels_db"][1] == 8 and isinstance(shapes["levels_db"][2], str)
    results, _ = towns.run(towns.town([towns.station(1, 50e3)]), 0.2, model=str(tmp_path / "field"))
    assert [len(r.receivers) for r in results] == [6, 6]
