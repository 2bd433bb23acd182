"""What `summarize` returns."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from lite2onnx.files import pickling
from lite2onnx.model import Model, Normalization, Shape, Signature
from lite2onnx.model.interface import TensorInfo
from lite2onnx.summary.weights import Weight


@dataclass(frozen=True)
class OperatorSummary:
    subgraph: int
    index: int
    name: str
    output_shapes: tuple[Shape | None, ...]
    """None is a shape that is not known."""
    parameters: int = 0
    macs: int = 0
    bias_adds: int = 0
    elementwise: int = 0
    unpacks_weights: bool = False
    """A DEQUANTIZE or DENSIFY of a constant. Its parameters are given to the operator that uses them."""
    not_counted: str = ""
    """Why its work is missing from the totals, if it is."""


@dataclass(frozen=True)
class Total:
    count: int
    parameters: int
    macs: int
    bias_adds: int
    elementwise: int

    @classmethod
    def of(cls, operators: Iterable[OperatorSummary]) -> "Total":
        rows = list(operators)
        return cls(
            count=len(rows),
            parameters=sum(op.parameters for op in rows),
            macs=sum(op.macs for op in rows),
            bias_adds=sum(op.bias_adds for op in rows),
            elementwise=sum(op.elementwise for op in rows),
        )


@dataclass(frozen=True)
class SignatureSummary:
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]

    @classmethod
    def of(cls, signature: Signature, model: Model) -> "SignatureSummary":
        tensors = model.subgraphs[signature.subgraph].tensors
        inputs = tuple(TensorInfo.of(name, tensors[index]) for name, index in signature.inputs)
        outputs = tuple(TensorInfo.of(name, tensors[index]) for name, index in signature.outputs)
        return cls(inputs, outputs)


@dataclass(frozen=True)
class Summary:
    """Of a model. That of a bundle has one for each in `models`, and their `macs` and `parameters` together."""

    __module__ = "lite2onnx"
    inputs: tuple[TensorInfo, ...] = ()
    outputs: tuple[TensorInfo, ...] = ()
    signatures: Mapping[str, SignatureSummary] = field(default_factory=dict)
    metadata: Mapping[str, str] = field(default_factory=dict)
    normalization: Mapping[str, Normalization] = field(default_factory=dict)
    """By the name of the input."""
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    operators: tuple[OperatorSummary, ...] = field(default=(), repr=False)
    weights: tuple[Weight, ...] = field(default=(), repr=False)
    unsupported: tuple[str, ...] = ()
    """What cannot be converted, and why."""
    notes: tuple[str, ...] = ()
    """Whatever makes the counts less than exact."""
    sha256: str = ""
    models: Mapping[str, "Summary"] = field(default_factory=dict)

    @property
    def macs(self) -> int:
        return sum(op.macs for op in self.operators) + sum(model.macs for model in self.models.values())

    @property
    def parameters(self) -> int:
        own = sum(weight.size for weight in self.weights)
        return own + sum(model.parameters for model in self.models.values())

    @property
    def by_type(self) -> dict[str, Total]:
        """The costliest first."""
        groups: dict[str, list[OperatorSummary]] = {}
        for op in self.operators:
            groups.setdefault(op.name, []).append(op)
        totals = [(name, Total.of(group)) for name, group in groups.items()]
        return dict(sorted(totals, key=lambda item: (-item[1].macs, -item[1].elementwise, item[0])))

    def to_dict(self) -> dict[str, Any]:
        """All of it, in types that `json` takes."""
        totals = {"macs": self.macs, "parameters": self.parameters}
        if self.models:
            return totals | {"models": {name: model.to_dict() for name, model in self.models.items()}}
        total = Total.of(self.operators)
        return totals | {
            "bias_adds": total.bias_adds,
            "elementwise": total.elementwise,
            "weight_bytes": sum(weight.bytes for weight in self.weights),
            "sha256": self.sha256,
            **_interface(self),
            "signatures": {key: _interface(signature) for key, signature in self.signatures.items()},
            "metadata": dict(self.metadata),
            "normalization": {name: asdict(scaling) for name, scaling in self.normalization.items()},
            "labels": dict(self.labels),
            "unsupported": self.unsupported,
            "notes": self.notes,
            "by_type": {name: asdict(each) for name, each in self.by_type.items()},
            "operators": list(map(asdict, self.operators)),
            "weights": [weight.to_dict() for weight in self.weights],
        }

    def __getstate__(self) -> dict[str, Any]:
        """The parts whose classes are private become plain data, and weights leave their values behind."""
        parts = {
            "signatures": {key: vars(signature) for key, signature in self.signatures.items()},
            "normalization": {name: vars(scaling) for name, scaling in self.normalization.items()},
            "operators": list(map(vars, self.operators)),
            "weights": [weight.to_dict() for weight in self.weights],
        }
        return pickling.versioned(vars(self) | parts)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "version" not in state:  # the first pickles hold the attributes themselves
            vars(self).update(state)
            return
        saved = pickling.contents(state, "Summary")
        vars(self).update(
            saved,
            signatures={key: SignatureSummary(**fields) for key, fields in saved["signatures"].items()},
            normalization={name: Normalization(**fields) for name, fields in saved["normalization"].items()},
            operators=tuple(OperatorSummary(**fields) for fields in saved["operators"]),
            weights=tuple(map(Weight.from_dict, saved["weights"])),
        )


def _interface(owner: Summary | SignatureSummary) -> dict[str, Any]:
    def plain(info: TensorInfo) -> dict[str, Any]:
        stored = {"name": info.name, "shape": info.shape, "dtype": info.dtype.name}
        return stored | {"scale": info.scale, "zero_point": info.zero_point} | info.published()

    return {"inputs": list(map(plain, owner.inputs)), "outputs": list(map(plain, owner.outputs))}
