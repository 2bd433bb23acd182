"""LiteRT's integer LSTM, bit for bit. A cell that only comes close drifts away, because its state outlives the call.

All numbers here count steps from their tensor's zero point.
"""

import contextlib
import math
from collections.abc import Mapping, Sequence

import numpy as np

from lite2onnx.model import Array, Tensor
from lite2onnx.translate.builder import Builder, Value, scopes
from lite2onnx.translate.builder.arrays import split
from lite2onnx.translate.ops.fixed_point import ONE, activation_tables, rescaled, saturated, shifted
from lite2onnx.translate.ops.layers import Run
from lite2onnx.translate.site import Site

_GATE_BITS = 12


def is_exact(g: Builder, site: Site) -> bool:
    """Not without rounding or with layer normalisation, nor in the forms that LiteRT's kernel refuses."""
    tensors = [tensor for tensor in (*site.inputs, *site.intermediates[4:]) if _is_given(tensor)]
    if not g.rounding or len(site.intermediates) != 5 or any(map(_is_given, site.inputs[20:])):
        return False
    if not all(tensor and tensor.quantization and tensor.quantization.per_tensor for tensor in tensors):
        return False
    if any(tensor and tensor.data is None for tensor in site.inputs[1:18] if _is_given(tensor)):
        return False
    has_matrices = all(len(tensor.shape) == 2 for tensor in _by_gate("ifco", site.inputs[5:9]).values())
    return has_matrices and -math.log2(_scale(site.inputs[19])) in range(9, 16)


class IntegerLstmCell:
    def __init__(self, g: Builder, site: Site, cell_clip: float, projection_clip: float) -> None:
        self._g = g
        self._dtype = np.float64 if g.holds_integers else np.float32
        self._weights = _by_gate("ifco", site.inputs[1:5])
        self._recurrent = _by_gate("ifco", site.inputs[5:9])
        self._peepholes = _by_gate("ifo", site.inputs[9:12])
        self._biases = _by_gate("ifco", site.inputs[12:16])
        self._projection = _by_gate("wb", site.inputs[16:18])
        self._x = site.inputs[0]
        self._output, self._cell = site.inputs[18:20]
        self._hidden = site.intermediates[4]
        self._cell_bits = -round(math.log2(_scale(self._cell)))
        self._cell_clip = _whole_steps(cell_clip, self._cell, ONE)
        self._projection_clip = _whole_steps(projection_clip, self._output, 127)

    def run(self, x: Value, states: Sequence[Value]) -> Run:
        """As `LstmCell.run`, on real numbers."""
        g = self._g
        sums = g.emit("MatMul", self._steps(x, self._x), self._matrix(self._weights)) + self._joined(self._biases)
        from_input = saturated(rescaled(sums, _gate_factors(self._weights, self._x)))
        recurrent = self._matrix(self._recurrent)
        factors = _gate_factors(self._recurrent, self._output)
        projection = self._matrix({"w": self._projection["w"]}) if "w" in self._projection else None
        tables = self._tables()

        def step(_: Value, states: list[Value], rows: list[Value]) -> tuple[list[Value], list[Value]]:
            output, cell = states
            sums = saturated(rows[0] + rescaled(g.emit("MatMul", output, recurrent), factors))
            hidden, cell = self._step(sums, cell, tables)
            output = self._projected(hidden, projection)
            return [output, cell], [output]

        first = [self._steps(states[0], self._output), self._steps(states[1], self._cell)]
        (output, cell), (outputs,) = scopes.scan(g, step, x.dim(0), first, [from_input])
        return self._real(outputs, self._output), [self._real(output, self._output), self._real(cell, self._cell)]

    def _step(self, sums: Value, cell: Value, tables: Sequence[Value]) -> tuple[Value, Value]:
        """The hidden result, as it is stored, and the next cell."""
        g = self._g
        sigmoid, gate_tanh, cell_tanh = tables
        excitations = dict(zip(self._weights, split(g, sums, [cell.dim(1)] * len(self._weights), 1), strict=True))

        def look_up(table: Value, x: Value) -> Value:
            return g.emit("Gather", table, g.cast(x, np.int32))

        def gate(name: str, cell: Value) -> Value:
            total = excitations[name]
            if peephole := self._peepholes.get(name):
                factor = _scale(peephole) * _scale(self._cell) * 2**_GATE_BITS
                total = saturated(total + rescaled(cell * self._joined({name: peephole}), np.asarray(factor)))
            return look_up(gate_tanh if name == "c" else sigmoid, total)

        forget = gate("f", cell)
        admit = gate("i", cell) if "i" in excitations else ONE - forget
        cell = shifted(forget * cell, 15) + shifted(admit * gate("c", cell), 30 - self._cell_bits)
        cell = g.map("Clip", cell, -self._cell_clip, self._cell_clip) if self._cell_clip else saturated(cell)
        hidden = rescaled(gate("o", cell) * look_up(cell_tanh, cell), np.asarray(2**-30 / _scale(self._hidden)))
        return saturated(hidden + _zero_point(self._hidden), 8), cell

    def _projected(self, hidden: Value, projection: Value | None) -> Value:
        g = self._g
        if projection is None:
            return hidden - _zero_point(self._output)
        sums = g.emit("MatMul", hidden - _zero_point(self._hidden), projection)
        if bias := self._projection.get("b"):
            sums += self._joined({"b": bias})
        factor = _scale(self._projection["w"]) * _scale(self._hidden) / _scale(self._output)
        stored = saturated(rescaled(sums, np.asarray(factor)) + _zero_point(self._output), 8)
        if self._projection_clip:
            stored = g.map("Clip", stored, -self._projection_clip, self._projection_clip)
        return stored - _zero_point(self._output)

    def _tables(self) -> list[Value]:
        g = self._g
        with contextlib.nullcontext() if g.holds_integers else g.folding_any_size():
            return [g.cast(table, self._dtype) for table in activation_tables(g, [_GATE_BITS, self._cell_bits])]

    def _matrix(self, gates: Mapping[str, Tensor]) -> Value:
        """Transposed. The file keeps it in 8 bits, behind a cast that runtimes fold when they load."""
        g = self._g
        stored = g.const(_stacked(gates).T)
        if g.holds_integers or g.compact:
            stored = scopes.unfolded(g, stored)
        return g.cast(stored, self._dtype)

    def _joined(self, gates: Mapping[str, Tensor]) -> Array:
        return _stacked(gates).astype(self._dtype)

    def _steps(self, real: Value, tensor: Tensor | None) -> Value:
        return self._g.cast(shifted(real / float(_scale(tensor)), 0), self._dtype)

    def _real(self, steps: Value, tensor: Tensor | None) -> Value:
        return self._g.cast(steps, np.float32) * float(_scale(tensor))


def _is_given(tensor: Tensor | None) -> bool:
    return tensor is not None and (tensor.data is None or tensor.data.size > 0)


def _by_gate(names: str, tensors: Sequence[Tensor | None]) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in zip(names, tensors, strict=True) if tensor and _is_given(tensor)}


def _stacked(gates: Mapping[str, Tensor]) -> Array:
    return np.concatenate([np.asarray(tensor.data) for tensor in gates.values()])


def _gate_factors(gates: Mapping[str, Tensor], x: Tensor | None) -> Array:
    """For each column of the product. LiteRT works them out in float32."""
    factors = [_scale(weights) * _scale(x) * 2**_GATE_BITS for weights in gates.values()]
    return np.repeat(factors, [weights.shape[0] or 0 for weights in gates.values()])


def _whole_steps(limit: float, tensor: Tensor | None, most: int) -> int:
    return int(min(float(np.float32(limit) / _scale(tensor)), most)) if limit > 0 else 0


def _scale(tensor: Tensor | None) -> np.float32:
    assert tensor and tensor.quantization
    return np.float32(tensor.quantization.scale.item())


def _zero_point(tensor: Tensor | None) -> int:
    assert tensor and tensor.quantization
    return int(tensor.quantization.zero_point.item())
