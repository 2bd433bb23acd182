from tests.operators.dtypes import QUANTIZED
from tests.operators.grid import B, H, W, feed, fixed, grid, param

MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
# Up, down, both at once, to one pixel, and from one. 4 to 7 and 8 to 4 put samples exactly between two pixels.
RESIZES = [
    (feed(B, H, W, 3), param([14, 16])),
    (feed(1, 4, 8, 3), fixed([7, 4])),
    (feed(1, 6, 9, 2), fixed([9, 5])),
    (feed(1, 14, 3, 2), fixed([46, 21])),
    (feed(1, 5, 6, 3), fixed([1, 6])),
    (feed(1, 1, 2, 3), fixed([3, 5])),
]

CASES = [
    *(case for mode in MODES for case in grid("RESIZE_BILINEAR", RESIZES, **mode)),
    # LiteRT's integer kernels keep coordinates to 10 bits, so these ratios are ones that 10 bits hold exactly.
    *(
        case
        for mode, size in zip(MODES, ([8, 10], [7, 17], [16, 10]), strict=True)
        for case in grid("RESIZE_BILINEAR", [(feed(2, 4, 5, 3, of=q), fixed(size)) for q in QUANTIZED], **mode)
    ),
    *(
        case
        for mode in (*MODES, {"align_corners": True, "half_pixel_centers": True})
        for case in grid(
            "RESIZE_NEAREST_NEIGHBOR",
            [*RESIZES, *((feed(2, 4, 5, 3, of=q), fixed([7, 3])) for q in QUANTIZED)],
            **mode,
            steps=0,
        )
    ),
]
