"""Why an operator is left out, and what to do instead."""

import re

_TEXT = "it splits, searches or hashes text; do that outside the model, and feed it the ids"
_IN_MAIN_GRAPH = "random numbers inside a loop or a branch; draw them before it, or feed them as an input"
LEFT_OUT = {
    **dict.fromkeys(["CALL", "CONCAT_EMBEDDINGS"], "LiteRT has no kernel for it either"),
    **dict.fromkeys(["DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"], "a marker in the schema, not an operator"),
    "LSH_PROJECTION": "it needs FarmHash, which ONNX lacks",
    "SKIP_GRAM": _TEXT,
    "STABLEHLO_RNG_BIT_GENERATOR": "its bits follow from a key, which noise cannot stand for; feed them as an input",
}
_COMPILED = "use the .tflite file from before that compilation"
_FIXED_SHAPES = "export the model again in float32 with every input size fixed, such as a batch size of 1"
_REGISTER = "add it with lite2onnx.register_operator"
_FLEX = "a Flex operator, which needs TensorFlow"
CUSTOM_LEFT_OUT = {
    # By kind: a pattern for the names, with or without Flex before them, and the reason.
    "compiled for the Edge TPU": (r"edgetpu-custom-op", f"the model is compiled for the Edge TPU; {_COMPILED}"),
    "compiled for another accelerator": (
        r"ethos-u|DISPATCH_OP|Neutron(Graph|Op)|vsi-npu",
        f"the model is compiled for an accelerator; {_COMPILED}",
    ),
    "training and gradients": (
        r"\w*Grad(ient|V\d|[A-Z]\w*)?|\w*BackpropFilter\w*|BroadcastGradientArgs|(Resource)?(Sparse)?Apply\w+"
        r"|(Save|Restore)(V2)?|\w*SoftmaxCrossEntropyWithLogits",
        "it trains, saves or restores the model; take the signature that only infers, with signature=",
    ),
    "tokenizers, regular expressions and string hashing": (
        r"TFText>\w+|\w*(String|Regex|Unicode|UTF8|Tokeniz|Sentencepiece|Wordpiece)\w*|Substr|ReduceJoin|Fingerprint"
        r"|SparseCross\w*|(tftext|TFSentencepiece)\S*",
        _TEXT,
    ),
    "decoding files and records": (
        r"Parse\w*Example\w*|Decode\w+|Encode\w+|ReadFile",
        "it decodes or encodes a file; do that outside the model",
    ),
    "beam search": (
        r"CTCBeamSearchDecoder",
        "a beam search; export the logits and search them outside the model, or use the greedy decoder",
    ),
    "matrix inverses and decompositions": (
        r"(Batch|Log)?Matrix(Inverse|Determinant|(Triangular)?Solve\w*)|(Batch)?Cholesky|Qr|Svd|(SelfAdjoint)?Eig(V2)?",
        f"ONNX has no matrix inverse or decomposition; compute it outside the model, or {_REGISTER}",
    ),
    "TFLite Micro's signal operators": (
        r"Signal[A-Z]\w*",
        "a signal operator of TFLite Micro; compute the features outside the model, with its Python package",
    ),
    "tables that change or come from files": (
        r"Mutable\w*HashTable\w*|LookupTable\w+|InitializeTable\w+",
        "only tables that are filled once, from constants, are supported; export a tf.lookup.StaticHashTable",
    ),
    "stateless and other random operators": (
        r"Stateless\w+|Random(Gamma|Poisson)\w*",
        "noise cannot stand for these random numbers; use tf.random.uniform or normal, or feed them as an input",
    ),
    "other lists": (
        r"Tensor(List|Array)\w*",
        f"{_FLEX}; {_FIXED_SHAPES}, and give each tf.TensorArray a fixed size and element_shape",
    ),
}


def reason_left_out(name: str, is_custom: bool) -> str:
    if is_custom:
        return _reason_for_custom(name)
    if name in ("RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"):
        return _IN_MAIN_GRAPH
    if name.startswith("STABLEHLO_") and name not in LEFT_OUT:
        return "a StableHLO operator that LiteRT has no kernel for either"
    return LEFT_OUT.get(name, "an operator newer than this version of lite2onnx")


def _reason_for_custom(name: str) -> str:
    is_flex = re.match(r"Flex[A-Z]", name)
    bare = name.removeprefix("Flex")[:100]
    for pattern, reason in CUSTOM_LEFT_OUT.values():
        if re.fullmatch(pattern, bare):
            return reason if is_flex or _COMPILED in reason or _REGISTER in reason else f"{reason}, or {_REGISTER}"
    if is_flex:
        return f"{_FLEX}; {_FIXED_SHAPES}, or else leave that step out of the model, or {_REGISTER}"
    return f"a custom operator; {_REGISTER}"
