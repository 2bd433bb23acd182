import pytest

from lite2onnx.backends.messages import brief

CUDA_CALL = (
    "/onnxruntime_src/onnxruntime/core/providers/cuda/cuda_call.cc:154 std::conditional_t<THRW, void, "
    "onnxruntime::common::Status> onnxruntime::CudaCall(ERRTYPE, const char*, int) [with ERRTYPE = cudaError; "
    "bool THRW = true; std::conditional_t<THRW, void, common::Status> = void] "
)
MESSAGES = {
    f"{CUDA_CALL}{CUDA_CALL}CUDA failure 35: CUDA driver version is insufficient ; GPU=0 ; hostname=box ; "
    "file=/onnxruntime_src/onnxruntime/core/providers/cuda/cuda_execution_provider.cc ; line=390 ; "
    "expr=cudaSetDevice(info_.device_id); \n\n": "CUDA failure 35: CUDA driver version is insufficient",
    "[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Non-zero status code returned while running Reshape node. "
    r"Status Message: E:\_work\1\s\onnxruntime\core\providers\dml\src\MLOperatorAuthorImpl.cpp(2597)"
    r"\onnxruntime_pybind11_state.pyd!00006FFFF541D0BB: (caller: 00006FFFF5CC7571) Exception(3) tid(128) "
    "8007000E Out of memory.\r\n": (
        "Non-zero status code returned while running Reshape node. Status Message: 8007000E Out of memory."
    ),
    "/onnxruntime_src/onnxruntime/python/onnxruntime_pybind_state.cc:729 void onnxruntime::python::Register("
    "PySessionOptions&, const onnxruntime::ProviderOptions&) Please install TensorRT": "Please install TensorRT",
    r"D:\a\_work\1\s\onnxruntime\core\session\provider_bridge_ort.cc:1209 onnxruntime::ProviderLibrary::Get "
    "[ONNXRuntimeError] : 1 : FAIL : LoadLibrary failed": "LoadLibrary failed",
    "<OrtValue object at 0x7f3a5c0012b0> is not a tensor": "<OrtValue object> is not a tensor",
    "node 'model/conv.h' failed with 0x887A0005": "node 'model/conv.h' failed with 0x887A0005",
    "": "RuntimeError",
}


@pytest.mark.parametrize("message", MESSAGES, ids=range(len(MESSAGES)))
def test_build_paths_and_addresses_are_left_out(message):
    assert brief(RuntimeError(message)) == MESSAGES[message]
