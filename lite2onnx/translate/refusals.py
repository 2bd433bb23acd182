"""Why an operator is left out, and what to do instead."""

import re

_TEXT = "it works on strings; do that step outside the model"
_RANDOM = "random numbers cannot be verified; feed them as an input"
LEFT_OUT = {
    **dict.fromkeys(["HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE", "SKIP_GRAM"], _TEXT),
    **dict.fromkeys(
        ["MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "STABLEHLO_RNG_BIT_GENERATOR"],
        _RANDOM,
    ),
    **dict.fromkeys(["CALL", "CONCAT_EMBEDDINGS"], "LiteRT has no kernel for it either"),
    **dict.fromkeys(["DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"], "a marker in the schema, not an operator"),
    "LSH_PROJECTION": "it needs FarmHash, which ONNX lacks",
}
_COMPILED = "use the .tflite file from before that compilation"
_FLEX = "a Flex operator, which needs TensorFlow"
_FIXED_SHAPES = "export the model again in float32 with every input size fixed, such as a batch size of 1"
_REGISTER = "or add it with lite2onnx.register_operator"
_CUSTOM = (
    (r"edgetpu-custom-op", f"the model is compiled for the Edge TPU; {_COMPILED}"),
    (r"ethos-u|DISPATCH_OP|Neutron(Graph|Op)|vsi-npu", f"the model is compiled for an accelerator; {_COMPILED}"),
    (
        r"FlexTensor(List|Array)\w*",
        f"{_FLEX}; {_FIXED_SHAPES}, and give each tf.TensorArray a fixed size and element_shape",
    ),
    (r"Flex\w*(String|Regex|HashTable|LookupTable|ParseExample|Decode)\w*", f"{_FLEX}; {_TEXT}"),
    (r"Flex\w*(Random|Multinomial|TruncatedNormal)\w*", f"{_FLEX}; {_RANDOM}"),
    (r"Flex[A-Z]\w*", f"{_FLEX}; {_FIXED_SHAPES}, or else leave that step out of the model, {_REGISTER}"),
)


def reason_left_out(name: str, is_custom: bool) -> str:
    if is_custom:
        reasons = (reason for pattern, reason in _CUSTOM if re.fullmatch(pattern, name))
        return next(reasons, "a custom operator; add it with lite2onnx.register_operator")
    if name.startswith("STABLEHLO_") and name not in LEFT_OUT:
        return "a StableHLO operator that LiteRT has no kernel for either"
    return LEFT_OUT.get(name, "an operator newer than this version of lite2onnx")
