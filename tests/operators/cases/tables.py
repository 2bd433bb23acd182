"""Lookup tables, strings that are only moved or compared, and TensorFlow's variables and checks."""

import functools

import numpy as np

from tests.operators.dtypes import BOOL, F32, I32, I64, STRING, U8
from tests.operators.grid import B, feed, fixed, grid, to
from tests.operators.harness import Case, Example
from tests.support.tflite_writer import Graph

WORDS = np.array(["cat", "", "żółw", "dog"], object)
SPARSE = np.int64([1138, -5, 2**40, 42])
CODES = {I64: 4, STRING: 5}
"""The schema's numbers for the types."""
BUILT_IN = "HASHTABLE", "HASHTABLE_IMPORT", "HASHTABLE_FIND", "HASHTABLE_SIZE"
FLEX = "FlexHashTableV2", "FlexLookupTableImportV2", "FlexLookupTableFindV2", "FlexLookupTableSizeV2"


def type_of(array):
    return STRING if array.dtype == object else array.dtype.name


def table_model(names, keys, values, default, is_open=False):
    """It gives what it finds for a [rows, 3] input, and the size of the table."""
    opens, fills, finds, counts = names
    main, initialiser = Graph(), Graph("initialiser")

    def handle(g):
        options = {"shared_name": "words", "container": ""}
        if opens == "HASHTABLE":
            options = {"table_id": 7, "key_dtype": CODES[type_of(keys)], "value_dtype": CODES[type_of(values)]}
        return g.op(opens, dtype="resource", shape=(1,), **options)

    constants = (initialiser.constant(x, type_of(x)) for x in (keys, values))
    initialiser.multi(fills, handle(initialiser), *constants, results=0)
    main.multi("CALL_ONCE", results=0, init_subgraph_index=1)
    wanted = main.input((None if is_open else 2, 3), type_of(keys))
    table = handle(main)
    found = main.op(finds, table, wanted, main.constant(default, type_of(values)), dtype=type_of(values))
    return main.output(found, main.op(counts, table, dtype=I64)), initialiser


def lookup(names, keys, values, default, misses, is_open, rng):
    choices = np.concatenate([keys, np.array(misses, keys.dtype)])
    sequences = [[[rng.choice(choices, (rows, 3))]] for rows in ((2, 5) if is_open else (2,))]
    return Example(table_model(names, keys, values, default, is_open), sequences)


def lookups(names, label, *arguments, judge="ours"):
    return [
        Case(
            f"{names[2]}-{label}" + "-open" * is_open,
            (names[2], *names),
            functools.partial(lookup, names, *arguments, is_open),
            judge,
        )
        for is_open in (False, True)
    ]


def counter(rng):
    g = Graph()
    x = g.input((2,))
    handle = g.op("FlexVarHandleOp", dtype="resource", shape=(), shared_name="total", container="")
    g.multi("FlexAssignVariableOp", handle, x, results=0, validate_shape=False)
    g.multi("FlexAssignAddVariableOp", handle, g.op("SQUARE", x), results=0)
    g.multi("FlexAssignSubVariableOp", handle, [1.0, 2.0], results=0)
    return Example((g.output(g.op("FlexReadVariableOp", handle, dtype=F32)),), [[[rng.normal(size=2).astype(F32)]]])


def checked(rng):
    """The message of the assertion comes from an operator that we lack."""
    g = Graph()
    x = g.input((2,))
    message = g.op("FlexStringFormat", x, dtype=STRING, template="%s")
    g.multi("FlexAssert", g.op("FlexIsFinite", x, dtype=BOOL), message, results=0, summarize=3)
    g.multi("FlexPrintV2", message, results=0)
    g.multi("FlexNoOp", results=0)
    y = g.op("FlexPlaceholderWithDefault", g.op("FlexEnsureShape", x))
    return Example((g.output(y),), [[[rng.normal(size=2).astype(F32)]]])


VARIABLES = "VarHandleOp AssignVariableOp AssignAddVariableOp AssignSubVariableOp ReadVariableOp"
CHECKS = "Assert PrintV2 NoOp PlaceholderWithDefault EnsureShape"
LABELS = fixed(WORDS, STRING)
CASES = [
    *lookups(BUILT_IN, "words", WORDS, SPARSE, -1, ["Cat", "ca"], judge="optimized"),
    *lookups(BUILT_IN, "sparse", SPARSE, WORDS, "?", [0, 43, -(2**62)], judge="optimized"),
    *lookups(BUILT_IN, "dense", np.int64([3, 1, 2, 4]), WORDS, "?", [0, 5], judge="optimized"),
    *lookups(BUILT_IN, "repeated", np.int64([3, 1, 3, 7]), WORDS, "", [2], judge="optimized"),
    *lookups(FLEX, "long", np.arange(90, dtype=I64) * 2**33 + 1, np.arange(90, dtype=F32), 0.5, [0, 2**33, 2**50]),
    *lookups((FLEX[0], "FlexInitializeTableV2", *FLEX[2:]), "synonyms", WORDS, WORDS[::-1], "none", ["x"]),
    *grid("GATHER", [(LABELS, feed(B, 3, of=I32, within=(0, 3)), to(STRING))], axis=0),
    *grid("GATHER_ND", [(LABELS, feed(B, 1, of=I64, within=(0, 3)), to(STRING))]),
    *grid("HASHTABLE_LOOKUP", [(feed(5, of=I32, within=(0, 5)), fixed([1, 2, 4, 9]), LABELS, to(STRING, U8))]),
    *grid(
        "HASHTABLE_LOOKUP",
        [(fixed([4, 2, 1]), fixed([1, 4]), fixed(WORDS.reshape(2, 2), STRING), to(STRING, U8))],
        judge="ours",
    ),
    *grid("EQUAL", [(feed(B, 4, of=STRING, among=("cat", "", "x")), LABELS, to(BOOL))]),
    *grid("NOT_EQUAL", [(fixed("", STRING), feed(B, 4, of=STRING, among=("cat", "")), to(BOOL))]),
    Case("FlexVarHandleOp", tuple(f"Flex{name}" for name in VARIABLES.split()), counter, "ours"),
    Case("FlexAssert", tuple(f"Flex{name}" for name in CHECKS.split()), checked, "ours"),
]
