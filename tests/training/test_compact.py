"""Fine-tuning `compact`, and what the shipped one makes of other transmitters."""

import shutil

import numpy as np
import pytest
import scipy
import torch

import support
from semsense import dsp
from semsense.cli import main
from semsense.errors import SemsenseError
from semsense.models import Model, MonitorManifest
from semsense.receiver.features import levels_db
from semsense.sensing.stft import MeanSpectrum
from semsense.simulate import scenes
from semsense.training import loop, spectra
from semsense.training.export import write_manifest
from semsense.training.recipe import load_recipe
from semsense.training.signal_encoder import BINS

COMPACT = Model("compact", MonitorManifest)


def tuning(start):
    recipe = load_recipe(str(COMPACT.folder / "tuning.toml"))
    return recipe.changed(start=start, steps=2, bank=12, batch=16)


def test_fine_tuning_starts_from_the_networks_of_a_model():
    task = loop.build(tuning("compact"))
    batch = task.example(240)
    features, alive = batch["features"].numpy(), batch["alive"].numpy()
    (latents,) = COMPACT.network("encoder")(features=features)
    with torch.no_grad():
        assert np.isclose(task.encoder(batch["features"]), latents).mean() > 0.998
        latents = latents.reshape(*alive.shape, -1)
        found = task.decoder(torch.from_numpy(latents), batch["alive"])
    shipped = COMPACT.network("decoder")(latents=latents, alive=alive)
    for ours, theirs in zip(found, shipped, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3, rtol=1e-3)


def test_a_fine_tuned_model_lists_all_that_it_came_from(tmp_path, monkeypatch):
    monkeypatch.setattr("semsense.training.compact.write_network", lambda *_: None)
    loop.train(tuning("compact"), tmp_path)
    also_reads = Model(tmp_path, MonitorManifest).manifest.also_reads
    assert also_reads == [*COMPACT.manifest.also_reads, COMPACT.digest.hex()]


def test_another_kind_of_model_is_no_start():
    with pytest.raises(SemsenseError, match=r"encoder\.onnx is another kind of network"):
        loop.build(tuning("light-rate"))


@pytest.mark.parametrize("taps", [65, 129, 257])
def test_the_skirts_of_a_strong_signal_are_no_second_emitter(taps):
    rng, mean, rows = np.random.default_rng(taps), MeanSpectrum(spectra.SIZE, spectra.HOP), []
    count, receivers = 40, 4
    for _ in range(count):
        low_pass = scipy.signal.firwin(taps, rng.uniform(*scenes.BANDWIDTHS))
        signal = scipy.signal.oaconvolve(dsp.noise(rng, scenes.SAMPLES), low_pass, "same")
        signal = dsp.shift(dsp.unit_power(signal), rng.uniform(-0.35, 0.35))
        for snr_db in rng.uniform(25, 55, receivers):
            mean.add(dsp.noise(rng, scenes.SAMPLES) + np.float32(10 ** (snr_db / 20)) * signal)
            rows.append(mean.take())
    (latents,) = COMPACT.network("encoder")(features=levels_db(np.array(rows), BINS))
    existence, *_ = COMPACT.network("decoder")(
        latents=latents.reshape(count, receivers, -1), alive=np.ones((count, receivers), np.float32)
    )
    assert np.mean((existence > 0).sum(1) == 1) >= 0.95


def test_a_log_of_an_earlier_model_fuses_only_if_the_manifest_lists_it(tmp_path, capsys):
    files, site = support.ROOT / "tests/released/files", tmp_path / "site.toml"
    site.write_text((files / "compact.toml").read_text().replace('"compact"', '"mine"'))
    folder = shutil.copytree(COMPACT.folder, tmp_path / "mine")
    command = ["fuse", str(site), "--from-log", str(files / "compact.log")]
    assert main(command) == 0
    write_manifest(folder, COMPACT.manifest.model_copy(update={"also_reads": ["0" * 64]}))
    assert main(command) != 0
    assert "is from model 'compact'" in capsys.readouterr().err
