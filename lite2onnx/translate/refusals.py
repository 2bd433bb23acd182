"""Why an operator is left out, and what to do instead."""

import re

_TEXT = "it works on strings; do that step outside the model"
LEFT_OUT = {
    **dict.fromkeys(["HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE", "SKIP_GRAM"], _TEXT),
    **dict.fromkeys(
        ["MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "STABLEHLO_RNG_BIT_GENERATOR"],
        "random numbers cannot be verified; feed them as an input",
    ),
    **dict.fromkeys(["CALL", "CONCAT_EMBEDDINGS"], "LiteRT has no kernel for it either"),
    **dict.fromkeys(["DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"], "a marker in the schema, not an operator"),
    "LSH_PROJECTION": "it needs FarmHash, which ONNX lacks",
}
_COMPILED = "use the .tflite file from before that compilation"
_CUSTOM = (
    (r"edgetpu-custom-op", f"the model is compiled for the Edge TPU; {_COMPILED}"),
    (r"ethos-u|DISPATCH_OP|Neutron(Graph|Op)|vsi-npu", f"the model is compiled for an accelerator; {_COMPILED}"),
    (r"Flex[A-Z]\w*", "a Flex operator, which needs TensorFlow; export the model again with TFLITE_BUILTINS only"),
)


def reason_left_out(name: str, is_custom: bool) -> str:
    if is_custom:
        reasons = (reason for pattern, reason in _CUSTOM if re.fullmatch(pattern, name))
        return next(reasons, "a custom operator; add it with lite2onnx.register_operator")
    if name.startswith("STABLEHLO_") and name not in LEFT_OUT:
        return "a StableHLO operator that LiteRT has no kernel for either"
    return LEFT_OUT.get(name, "an operator newer than this version of lite2onnx")
