"""One program runs on LiteRT's Interpreter and on ours. What it sees must be the same."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

from lite2onnx import Interpreter, Runner, VerificationWarning
from tests.support import networks
from tests.support.environment import SHARED, shared
from tests.support.tflite_writer import Graph, write

pytestmark = pytest.mark.filterwarnings("ignore:Warning. Enabling `experimental_preserve_all_tensors`")


def ours(**keywords):
    return Interpreter(**keywords, device="cpu")


def assert_same(actual, expected, where=""):
    assert type(actual) is type(expected), where
    if isinstance(expected, dict):
        assert list(actual) == list(expected), where
        for key in expected:
            assert_same(actual[key], expected[key], f"{where}/{key}")
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), where
        for position, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(*pair, f"{where}/{position}")
    elif isinstance(expected, np.ndarray):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
        steps = 2 if expected.dtype.itemsize == 1 else 0
        allowed = 1e-4 * np.abs(expected).max(initial=0) if expected.dtype.kind == "f" else steps
        np.testing.assert_allclose(actual.astype(float), expected, rtol=0, atol=allowed, err_msg=where)
    else:
        assert actual == expected, where


def compare(program, model, **keywords):
    """`program(interpreter)` yields all that it sees."""
    seen = list(program(ours(model_content=model, **keywords)))
    assert_same(seen, list(program(litert.Interpreter(model_content=model, **keywords))))
    return seen


def outcome(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except Exception as error:
        return type(error)


def noise_for(details):
    values = np.random.default_rng(0).random(details["shape"])
    return (values * 100 if details["quantization"][0] else values).astype(details["dtype"])


def step(interpreter, inputs=None):
    for position, details in enumerate(interpreter.get_input_details()):
        interpreter.set_tensor(details["index"], inputs[position] if inputs else noise_for(details))
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def edges(interpreter):
    return interpreter.get_input_details(), interpreter.get_output_details()


def convolution(shape=(None, 6, 6, 3)):
    g = Graph()
    options = {"padding": "SAME", "stride_h": 2, "stride_w": 2}
    kernel, bias = networks.noise(4, 3, 3, 3), networks.noise(4)
    y = g.op("CONV_2D", g.input(shape), kernel, bias, shape=(shape[0], 3, 3, 4), **options)
    return bytes(write(g.output(g.op("TANH", y, shape=y.shape))))


MODELS = {
    "detector": networks.detector,
    "quantized": lambda: networks.quantized_network(blocks=1, width=8),
    "recurrent": networks.accumulator,
    "open batch": convolution,
}


@pytest.mark.parametrize("model", MODELS)
def test_details_and_results(model):
    def program(interpreter):
        yield interpreter.get_tensor_details(), interpreter.get_signature_list(), interpreter.num_subgraphs()
        yield edges(interpreter)
        interpreter.allocate_tensors()
        yield edges(interpreter)
        yield step(interpreter), step(interpreter), edges(interpreter)

    compare(program, MODELS[model](), num_threads=1)


@pytest.mark.parametrize("shape", [(None, 6, 6, 3), (1, 6, 6, 3)], ids=str)
def test_resizing(shape):
    def program(interpreter):
        for size in ([2, 6, 6, 3], [1, 9, 4, 3], [3, 9, 4, 3], [1, 6, 6, 3]):
            yield outcome(interpreter.resize_tensor_input, 0, size, strict=True)
            interpreter.resize_tensor_input(0, size)
            yield interpreter.get_input_details(), outcome(interpreter.invoke)
            interpreter.allocate_tensors()
            yield edges(interpreter), step(interpreter)
        interpreter.resize_tensor_input(0, [1, 6, 6, 5])
        yield outcome(interpreter.allocate_tensors)

    compare(program, convolution(shape))


def test_a_resized_model_is_verified_again_and_an_axis_that_varies_stays_open():
    attempts = []
    interpreter = ours(model_content=convolution(), report=attempts.append)
    counts = []
    for size in ([1, 6, 6, 3], [1, 6, 6, 3], [2, 6, 6, 3], [5, 6, 6, 3], [5, 8, 6, 3]):
        interpreter.resize_tensor_input(0, size)
        interpreter.allocate_tensors()
        counts.append(len(attempts))
    assert counts == [1, 1, 2, 2, 3]
    assert interpreter.device == "cpu"


def test_errors_are_of_the_same_kinds():
    def program(interpreter):
        x = noise_for(interpreter.get_input_details()[0])
        yield outcome(interpreter.invoke), outcome(interpreter.set_tensor, 0, x), outcome(interpreter.get_tensor, 0)
        yield outcome(interpreter.tensor(0))
        interpreter.allocate_tensors()
        yield [outcome(interpreter.set_tensor, 0, bad) for bad in (x.astype(float), x[0], x[:, 1:], x.tolist())]
        yield [outcome(interpreter.get_tensor, *where) for where in ([999], [-1], ["x"], [0, 3])]
        yield outcome(interpreter.set_tensor, 999, x), outcome(interpreter.get_tensor_details, 3)
        yield outcome(interpreter.resize_tensor_input, 0, [[1]]), outcome(interpreter.resize_tensor_input, 999, [1])
        yield outcome(interpreter.get_signature_runner, "no such key")

    compare(program, convolution())
    model = convolution()
    for keywords in (
        {},
        {"model_path": "missing.tflite"},
        {"model_content": b"not a model at all"},
        {"model_path": "both.tflite", "model_content": model},
        {"model_content": model, "num_threads": 0},
        {"model_content": model, "num_threads": 1.5},
    ):
        assert outcome(ours, **keywords) is outcome(litert.Interpreter, **keywords) is ValueError


def test_an_unknown_operator_fails_at_allocation():
    compare(lambda interpreter: [edges(interpreter), outcome(interpreter.allocate_tensors)], networks.unary("Unknown"))


def test_what_cannot_be_honoured_is_refused_by_name():
    with pytest.raises(ValueError, match="experimental_delegates"):
        ours(model_content=convolution(), experimental_delegates=[object()])
    interpreter = ours(model_content=convolution())
    interpreter.allocate_tensors()
    with pytest.raises(ValueError, match="only inputs can be set"):
        interpreter.set_tensor(2, interpreter.get_tensor(2))
    with pytest.raises(ValueError, match="experimental_preserve_all_tensors"):
        interpreter.get_tensor(1)


def test_views_and_copies():
    def program(interpreter):
        interpreter.allocate_tensors()
        (given,), (computed,) = edges(interpreter)
        x, y = interpreter.tensor(given["index"]), interpreter.tensor(computed["index"])
        x()[...] = 0.25
        interpreter.invoke()
        yield y().copy()
        held = x()[0]
        yield outcome(interpreter.invoke), outcome(interpreter.allocate_tensors)
        del held
        array = noise_for(given)
        interpreter.set_tensor(given["index"], array)
        array[...] = 0
        interpreter.invoke()
        interpreter.get_tensor(computed["index"])[...] = 0
        yield interpreter.get_tensor(computed["index"])

    compare(program, convolution())


@pytest.mark.parametrize("model", ["quantized", "open batch"])
def test_intermediate_tensors(model):
    def program(interpreter):
        interpreter.allocate_tensors()
        yield step(interpreter)
        yield [interpreter.get_tensor(index) for index in range(count)]

    count = len(ours(model_content=MODELS[model]()).get_tensor_details())
    compare(program, MODELS[model](), experimental_preserve_all_tensors=True)


def counter():
    """Signatures that share a resource variable: "add" adds its input to it, and "scale" multiplies by it."""
    graphs = add, scale, first = Graph("add"), Graph("scale"), Graph("first")

    def handle(g):
        return g.multi("VAR_HANDLE", results=[g.tensor((), "resource")], shared_name="total")[0]

    first.multi("ASSIGN_VARIABLE", handle(first), np.ones(2, np.float32), results=[])
    for g, name in ((add, "ADD"), (scale, "MUL")):
        x = g.input((2,) if g is add else (None, 2))
        g.multi("CALL_ONCE", results=[], init_subgraph_index=2)
        variable = handle(g)
        y = g.op(name, x, g.op("READ_VARIABLE", variable, dtype="float32", shape=(2,)), shape=x.shape)
        if g is add:
            g.multi("ASSIGN_VARIABLE", variable, y, results=[])
        g.output(y)
    return bytes(write(*graphs, signatures={"add": add, "scale": scale}))


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("model", [networks.accumulator, counter])
def test_state(model, device):
    def program(interpreter):
        interpreter.allocate_tensors()
        yield step(interpreter), step(interpreter)
        interpreter.allocate_tensors()
        yield step(interpreter)
        interpreter.reset_all_variables()
        yield step(interpreter)

    seen = program(Interpreter(model_content=model(), device=device))
    assert_same(list(seen), list(program(litert.Interpreter(model_content=model()))))


def test_signatures_share_their_variables():
    def program(interpreter):
        yield interpreter.get_signature_list(), outcome(interpreter.get_signature_runner)
        add, scale = map(interpreter.get_signature_runner, ["add", "scale"])
        (to_add,), (to_scale,) = add.get_input_details(), scale.get_input_details()
        yield scale.get_input_details(), scale.get_output_details(), interpreter.get_tensor_details(2)
        for rows in (1, 3, 2):
            yield add(**{to_add: networks.noise(2)}), scale(**{to_scale: networks.noise(rows, 2)})
        yield outcome(add), outcome(add, other=networks.noise(2)), outcome(add, **{to_add: np.zeros(2)})

    compare(program, counter())


@pytest.mark.parametrize(
    "options",
    [{"layout": "nchw", "batch": 2}, {"io": "pixels", "mean": 0, "std": 255}, {"outputs": ["scores"]}],
    ids=str,
)
def test_it_takes_the_options_of_a_runner(options):
    interpreter = ours(model_content=networks.detector(), **options)
    runner = Runner(networks.detector(), "cpu", **options)
    interpreter.allocate_tensors()
    for described, infos in zip(edges(interpreter), (runner.inputs, runner.outputs), strict=True):
        assert [(tuple(each["shape"]), each["dtype"]) for each in described] == [(i.shape, i.dtype) for i in infos]
    assert_same(step(interpreter), list(runner.run(noise_for(interpreter.get_input_details()[0])).values()))


def test_samples_of_another_size_are_not_passed_over_in_silence():
    interpreter = ours(model_content=convolution(), samples=[networks.noise(2, 6, 6, 3)])
    with pytest.warns(VerificationWarning, match="no sample has"):
        interpreter.allocate_tensors()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lite2onnx.VerificationWarning")
@pytest.mark.parametrize("name", sorted(path.stem for path in SHARED.glob("corpus/*/*.tflite")) or ["any"])
def test_the_corpus(name):
    (path,) = shared("corpus").glob(f"*/{name}.tflite")
    actual, expected = ours(model_path=path), litert.Interpreter(path)
    assert_same(actual.get_tensor_details(), expected.get_tensor_details())
    assert_same(actual.get_signature_list(), expected.get_signature_list())
    actual.allocate_tensors()
    has_mediapipes_operators = outcome(expected.allocate_tensors) is RuntimeError
    if not has_mediapipes_operators:
        assert_same(edges(actual), edges(expected))
    if not path.with_suffix(".npz").exists():  # LiteRT's own kernels disagree on it
        return
    recorded = np.load(path.with_suffix(".npz"))
    inputs = [recorded[f"in_0_{k}"] for k in range(len(actual.get_input_details()))]
    results = step(actual, inputs)
    answers = [recorded[f"out_0_{k}"] for k in range(len(results))]
    if not has_mediapipes_operators:
        answers = step(expected, inputs)
    for k, (result, answer) in enumerate(zip(results, answers, strict=True)):
        assert (result.dtype, result.shape) == (answer.dtype, answer.shape)
        is_outside = ~np.isclose(result.astype(float), answer, rtol=0, atol=recorded[f"tol_{k}"])
        assert is_outside.sum() <= recorded[f"miss_{k}"] * result.size
