"""Each case with a variable is run for several calls."""

import itertools
from dataclasses import replace

from tests.operators.dtypes import F32, I8, I16, I32, QI8, U8
from tests.operators.grid import Open, const, feed, grid, intermediate, to, variable
from tests.support.tflite_writer import Quantized

BATCH, TIME, FEATURES, CELLS, PROJECTED, AUX = 2, Open(4, 6), 3, 8, 5, 6
CELL_ACTIVATIONS = ["TANH", "RELU", "RELU6", "RELU_N1_TO_1", "NONE"]
WEIGHTS = Quantized(I8, 0.5 / 127)
# LiteRT's hybrid kernels round the state to 8 bits before each product, and we do not.
HYBRID = {"tolerance": 0.02, "asymmetric_quantize_inputs": [False, True]}


def matrix(rows, columns, of=F32):
    return const(rows, columns, of=of, within=(-0.5, 0.5) if of == F32 else None)


def sequence(time_major, features=FEATURES, of=F32):
    return feed(*((TIME, BATCH) if time_major else (BATCH, TIME)), features, of=of)


def rnn(of=F32, features=FEATURES, units=CELLS):
    return matrix(units, features, of), matrix(units, units, of), const(units), variable(BATCH, units)


def lstm_weights(
    cifg=False, peephole=False, projection=False, projection_bias=True, of=F32, features=FEATURES, diagonal=False
):
    """The 17 operands that every form of LSTM has."""

    def gates(operand, count=4):
        return [None if cifg else operand, *[operand] * (count - 1)]

    outputs = PROJECTED if projection else CELLS
    return (
        *gates(matrix(CELLS, features, of)),
        *gates(const(CELLS) if diagonal else matrix(CELLS, outputs, of)),
        *gates(const(CELLS, of=of) if peephole else None, 3),
        *gates(const(CELLS)),
        matrix(outputs, CELLS, of) if projection else None,
        const(outputs) if projection and projection_bias else None,
    )


def lstm_states(projection=False, **_):
    return variable(BATCH, PROJECTED if projection else CELLS), variable(BATCH, CELLS)


def lstm(x, layer_norm=False, **form):
    norm = const(CELLS) if layer_norm else None
    return x, *lstm_weights(**form), *lstm_states(**form), None if form.get("cifg") else norm, norm, norm, norm


def integer_lstm(x, cifg=False, peephole=False, projection=False, layer_norm=False):
    def gates(operand, count=4):
        return [None if cifg else operand, *[operand] * (count - 1)]

    state, outputs = Quantized(I8, 1 / 100, 3), PROJECTED if projection else CELLS
    hidden, norm = Quantized(I8, 1 / 128) if projection else state, Quantized(I16, 1 / 32767)
    bias = const(CELLS, of=Quantized(I32, norm.scale / 1024), within=(-(2**24), 2**24))
    return (
        x,
        *gates(matrix(CELLS, FEATURES, WEIGHTS)),
        *gates(matrix(CELLS, outputs, WEIGHTS)),
        *gates(const(CELLS, of=Quantized(I16, 0.5 / 32767)) if peephole else None, 3),
        *gates(bias if layer_norm else const(CELLS, of=Quantized(I32, x.dtype.scale * WEIGHTS.scale))),
        matrix(outputs, CELLS, WEIGHTS) if projection else None,
        const(outputs, of=Quantized(I32, hidden.scale * WEIGHTS.scale)) if projection else None,
        variable(BATCH, outputs, of=state),
        variable(BATCH, CELLS, of=Quantized(I16, 2**-11)),
        *gates(const(CELLS, of=norm) if layer_norm else None),
        *[intermediate(Quantized(I16, 2**-12) if layer_norm else F32)] * 4,
        intermediate(hidden),
        to(state),
    )


def bidirectional_lstm(time_major, merge, aux=None, **form):
    """`aux` is "weighted" for an input to both directions, and "backward" for the backward direction's own."""
    extra = matrix(CELLS, AUX, form.get("of", F32)) if aux == "weighted" else None
    return (
        sequence(time_major),
        *lstm_weights(**form) * 2,
        *lstm_states(**form) * 2,
        {None: None, "weighted": sequence(time_major, AUX), "backward": sequence(time_major)}[aux],
        *[None if form.get("cifg") else extra, extra, extra, extra] * 2,
        to(F32) if merge else to(F32, F32),
    )


def bidirectional_rnn(time_major, merge, aux=None, of=F32):
    extras = {
        None: (None, None, None),
        "weighted": (sequence(time_major, AUX), matrix(CELLS, AUX, of), matrix(PROJECTED, AUX, of)),
        "backward": (sequence(time_major), None, None),
    }
    return sequence(time_major), *rnn(of), *rnn(of, units=PROJECTED), *extras[aux], to(F32) if merge else to(F32, F32)


def svdf(rank, of=F32, bias=True, memory=3):
    filters = 4 * rank
    weights = matrix(filters, FEATURES, of), matrix(filters, memory, of)
    return feed(BATCH, FEATURES), *weights, const(4) if bias else None, variable(BATCH, memory * filters)


def basic_lstm(x=F32, weights=F32, bias=F32, cell=F32, sums=F32):
    gates = const(4 * CELLS, FEATURES + CELLS, of=weights), const(4 * CELLS, of=bias)
    return (
        feed(BATCH, FEATURES, of=x),
        variable(BATCH, CELLS, of=x),
        *gates,
        variable(BATCH, CELLS, of=cell),
        to(x, cell, x, sums),
    )


def both_directions(time_major, merge, aux):
    """Where LiteRT reads the wrong memory it cannot judge, so the nearest form that it gets right is added."""
    options = {"time_major": time_major, "merge_outputs": merge, **TANH}
    plain, gated = bidirectional_rnn(time_major, merge, aux), bidirectional_lstm(time_major, merge, aux)

    # It steps through a time-major auxiliary input by the main input's width, and forgets a batch-major backward one.
    sound = aux != ("weighted" if time_major else "backward")
    yield from grid("BIDIRECTIONAL_SEQUENCE_RNN", [plain], **options, judge="reference" if sound else "ours")
    if time_major and not sound:
        yield from grid("BIDIRECTIONAL_SEQUENCE_RNN", [resized(plain, AUX, FEATURES)], **options)

    # It steps through the states of a batch-major, merged LSTM by the merged width.
    sound = time_major or not merge
    yield from grid("BIDIRECTIONAL_SEQUENCE_LSTM", [gated], **options, judge="reference" if sound else "ours")
    if not sound:
        yield from grid("BIDIRECTIONAL_SEQUENCE_LSTM", [resized(gated, BATCH, 1)], **options)


def resized(operands, old, new):
    return tuple(x and replace(x, shape=tuple(new if size == old else size for size in x.shape)) for x in operands)


STEP = feed(BATCH, FEATURES)
FORMS = [
    {},
    {"cifg": True},
    {"peephole": True},
    {"projection": True},
    {"layer_norm": True},
    {"cifg": True, "peephole": True, "projection": True, "layer_norm": True},
]
TANH = {"fused_activation_function": "TANH"}
BOTH = (False, True)
AUX_FORMS = (None, "weighted", "backward")
INTEGER_BASIC_LSTM = basic_lstm(
    Quantized(U8, 2**-7, 128),
    Quantized(U8, 2**-8, 120),
    Quantized(I32, 2**-15),
    Quantized(I16, 2**-11),
    Quantized(I16, 2**-12),
)
INTEGER_SVDF = (
    feed(BATCH, FEATURES, of=QI8),
    matrix(8, FEATURES, WEIGHTS),
    matrix(8, 3, Quantized(I16, 2**-13)),
    const(4, of=Quantized(I32, 2**-22), within=(-(2**22), 2**22)),
    variable(BATCH, 24, of=Quantized(I16, 2**-9)),
    to(Quantized(I8, 0.1, -20)),
)

CASES = [
    *grid("RNN", [(STEP, *rnn())], fused_activation_function=[*CELL_ACTIVATIONS, "SIGN_BIT"]),
    *grid("RNN", [(STEP, *rnn(WEIGHTS))], **TANH, **HYBRID),
    *(
        case
        for major in BOTH
        for case in (
            *grid(
                "UNIDIRECTIONAL_SEQUENCE_RNN",
                [(sequence(major), *rnn())],
                time_major=major,
                fused_activation_function=CELL_ACTIVATIONS[:3],
            ),
            *grid(
                "UNIDIRECTIONAL_SEQUENCE_LSTM",
                [lstm(sequence(major), **form) for form in FORMS],
                time_major=major,
                **TANH,
            ),
            *grid(
                "UNIDIRECTIONAL_SEQUENCE_LSTM",
                [integer_lstm(sequence(major, of=QI8))],
                time_major=major,
                cell_clip=[0.0, 0.6],
                **TANH,
            ),
        )
    ),
    *grid("UNIDIRECTIONAL_SEQUENCE_RNN", [(sequence(False), *rnn(WEIGHTS))], **TANH, **HYBRID),
    *(case for form in itertools.product(BOTH, BOTH, AUX_FORMS) for case in both_directions(*form)),
    # Batch-major, because LiteRT's hybrid kernel runs a time-major sequence once for each of its steps.
    *grid("BIDIRECTIONAL_SEQUENCE_RNN", [bidirectional_rnn(False, False, of=WEIGHTS)], **TANH, **HYBRID),
    *grid("BIDIRECTIONAL_SEQUENCE_LSTM", [bidirectional_lstm(True, False, of=WEIGHTS)], **TANH, **HYBRID),
    *grid(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        [bidirectional_lstm(True, True, cifg=True, peephole=True, projection=True)],
        merge_outputs=True,
        cell_clip=0.5,
        proj_clip=0.4,
        fused_activation_function="RELU",
    ),
    *grid("UNIDIRECTIONAL_SEQUENCE_LSTM", [lstm(sequence(False))], fused_activation_function=CELL_ACTIVATIONS[1:-1]),
    # With no activation, LiteRT reads scratch memory in place of the cell state.
    *grid("UNIDIRECTIONAL_SEQUENCE_LSTM", [lstm(sequence(False))], fused_activation_function="NONE", judge="ours"),
    *grid(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        [lstm(sequence(False)), lstm(sequence(False), projection=True, projection_bias=False)],
        cell_clip=[0.5, 10.0],
        proj_clip=0.2,
        **TANH,
    ),
    *grid("UNIDIRECTIONAL_SEQUENCE_LSTM", [lstm(sequence(False))[:20]], **TANH),
    *grid(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", [lstm(sequence(False), diagonal=True)], diagonal_recurrent_tensors=True, **TANH
    ),
    *grid(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        [lstm(sequence(False), of=WEIGHTS, **form) for form in FORMS[::3]],
        **TANH,
        **HYBRID,
    ),
    *grid(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", [integer_lstm(sequence(False, of=QI8), **form) for form in FORMS[1:5]], **TANH
    ),
    *grid("LSTM", [*(lstm(STEP, **form) for form in FORMS), lstm(STEP)[:20]], **TANH),
    *grid("LSTM", [lstm(STEP, projection=True)], cell_clip=0.5, proj_clip=0.4, fused_activation_function="RELU6"),
    *grid("LSTM", [lstm(STEP, of=WEIGHTS, peephole=True)], **TANH, **HYBRID),
    *grid(
        "LSTM",
        [integer_lstm(feed(BATCH, FEATURES, of=QI8), projection=True, layer_norm=True)],
        proj_clip=[0.0, 0.2],
        **TANH,
    ),
    *grid("LSTM", [basic_lstm()], kernel_type="BASIC", **TANH),
    *grid("LSTM", [INTEGER_BASIC_LSTM], kernel_type="BASIC", **TANH),
    *(
        case
        for rank in (1, 2)
        for case in grid("SVDF", [svdf(rank)], rank=rank, fused_activation_function=["NONE", "RELU", "TANH"])
    ),
    *grid("SVDF", [svdf(2, bias=False), svdf(2, memory=1)], rank=2),
    *grid("SVDF", [svdf(2, WEIGHTS)], rank=2, **HYBRID),
    *grid("SVDF", [INTEGER_SVDF], rank=2, fused_activation_function="RELU"),
]
