from tests.operators.dtypes import BOOL, F32, I32, I64, QUANTIZED
from tests.operators.grid import ACTIVATIONS, B, H, W, feed, fixed, grid

IMAGE = feed(B, H, W, 3)
PADDINGS = ["SAME", "VALID"]
WINDOW = {"filter_height": 3, "filter_width": 2}
POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")


def pool(name):
    yield from grid(name, [(IMAGE,)], padding=PADDINGS, **WINDOW, stride_h=[1, 2], stride_w=[1, 3])
    yield from grid(
        name,
        [(feed(1, 5, 6, 3, within=(-12, 12)),)],
        padding="SAME",
        **WINDOW,
        stride_h=2,
        stride_w=2,
        fused_activation_function=ACTIVATIONS[1:],
    )
    # The whole picture, a window larger than it, and one element.
    for padding, height, width in [("VALID", 5, 6), ("SAME", 9, 14), ("SAME", 1, 1)]:
        window = {"filter_height": height, "filter_width": width}
        yield from grid(name, [(feed(1, 5, 6, 3, within=(-3, -1)),)], padding=padding, **window, stride_h=2, stride_w=2)
    if name != "L2_POOL_2D":
        yield from grid(
            name,
            [(feed(B, H, W, 3, of=q),) for q in QUANTIZED],
            padding="SAME",
            **WINDOW,
            stride_h=2,
            stride_w=1,
            fused_activation_function=["NONE", "RELU"],
        )


def reduce_window(x, initial, *geometry):
    return x, initial, *(fixed(each, I64) for each in geometry)


CASES = [
    *(case for name in POOLS for case in pool(name)),
    *grid(
        "REDUCE_WINDOW",
        [
            reduce_window(
                feed(B, H, W, 3, within=(-1.5, 1.5)), fixed(0.5, F32), [1, 3, 2, 1], [1, 2, 1, 1], [1, 1, 3, 1]
            ),
            reduce_window(feed(6, 7, of=I32, within=(-4, 4)), feed(of=I32, within=(1, 3)), [2, 3], [3, 1], [2, 2]),
        ],
        reduce_function=["ADD", "MUL", "MINIMUM", "MAXIMUM"],
    ),
    *grid(
        "REDUCE_WINDOW",
        [reduce_window(feed(6, 7, of=BOOL), fixed(initial, BOOL), [2, 1], [1, 2], [1, 1]) for initial in (False, True)],
        reduce_function=["ALL", "ANY"],
    ),
]
