"""From torch to a model folder, and back."""

import hashlib
import logging
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import onnx_ir.passes.common
import torch
from torch import Tensor, nn

from semsense.errors import SemsenseError
from semsense.models import MANIFEST, Manifest, Model, Network, axis_name


def write_network(
    path: Path, network: nn.Module, inputs: Mapping[str, tuple[Tensor, int | tuple[int, ...]]]
) -> None:
    """`inputs` has a real example of each input, and the axes that may vary, or how many leading."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network.eval(),
            tuple(
                example.detach().clone(memory_format=torch.contiguous_format)
                for example, _ in inputs.values()
            ),
            input_names=list(inputs),
            dynamic_shapes=[
                dict.fromkeys(range(free) if isinstance(free, int) else free, torch.export.Dim.AUTO)
                for _, free in inputs.values()
            ],
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    # The exporter records stack traces, with the paths of the machine that trained.
    onnx_ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    for value in program.model.graph.inputs:
        for axis, size in enumerate(value.shape or ()):
            if value.shape and not isinstance(size, int):
                value.shape[axis] = axis_name(value.name or "", axis)
    program.save(path, external_data=False)
    _check(path, network, {name: example for name, (example, _) in inputs.items()})


@torch.no_grad()
def _check(path: Path, network: nn.Module, inputs: dict[str, Tensor]) -> None:
    """No model is written whose ONNX differs from torch, but for a rare rounding the other way."""
    expected = network(*inputs.values())
    got = Network(path.read_bytes())(
        **{name: value.detach().numpy() for name, value in inputs.items()}
    )
    for ours, theirs in zip(
        got, [expected] if isinstance(expected, Tensor) else expected, strict=True
    ):
        if np.isclose(ours, theirs.numpy(), rtol=1e-3, atol=1e-3).mean() < 0.998:
            raise SemsenseError(f"{path} does not give what the torch network gives")


def read_weights(model: Model, name: str, network: nn.Module) -> None:
    """Gives `network` the weights that `write_network` saved from one of its kind."""
    model.network(name)  # checks the file against its hash
    path = model.folder / f"{name}.onnx"
    graph = onnx.load(path).graph
    saved = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in graph.initializer}
    # The exporter transposes a linear layer's weight and drops its name, but the bias keeps its own.
    factors = {node.output[0]: node.input[1] for node in graph.node if node.op_type == "MatMul"}
    for product, bias in (node.input for node in graph.node if node.op_type == "Add"):
        if bias.endswith(".bias") and factors.get(product) in saved:
            saved[bias.removesuffix("bias") + "weight"] = saved[factors[product]].T
    wanted = network.state_dict()
    for key, weight in wanted.items():
        if key not in saved or saved[key].shape != weight.shape:
            raise SemsenseError(
                f"{path} is another kind of network: it has no {key} of shape {list(weight.shape)}"
            )
    network.load_state_dict({key: saved[key] for key in wanted})


def write_manifest(folder: Path, manifest: Manifest) -> None:
    hashes = {
        p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in sorted(folder.glob("*.onnx"))
    }
    text = manifest.model_copy(update={"sha256": hashes}).model_dump_json(
        indent=1, exclude_none=True
    )
    (folder / MANIFEST).write_text(text + "\n")
