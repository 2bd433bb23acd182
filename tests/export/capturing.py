"""An export on a GPU provider as its users would run it: the files as they are, with buffers that are bound once."""

import onnx

from lite2onnx.backends import devices
from lite2onnx.backends.sessions.opening import open_session
from lite2onnx.verification.graphs import dtype_of, shape_of


def captured_on(device):
    """For `Host`. The session cannot be created if any node would go to the CPU."""
    setup = next(setup for setup in devices.named(device).setups(None) if setup.capture)

    def open_graph(path):
        model = onnx.load(path)
        session, _ = open_session(model, setup, 1)
        edges = *model.graph.input, *model.graph.output
        buffers = {x.name: setup.capture.allocate(session, list(shape_of(x)), dtype_of(x).type) for x in edges}
        binding = session.io_binding()
        for value in model.graph.input:
            binding.bind_ortvalue_input(value.name, buffers[value.name])
        for value in model.graph.output:
            binding.bind_ortvalue_output(value.name, buffers[value.name])

        def run(inputs):
            for name, array in inputs.items():
                buffers[name].update_inplace(array)
            session.run_with_iobinding(binding)
            return dict(zip((value.name for value in model.graph.output), binding.copy_outputs_to_cpu(), strict=True))

        return run

    return open_graph
