from tests.operators.dtypes import F32, I32
from tests.operators.grid import B, const, feed, fixed, given, grid, param, to


def sparse_lookup(places, dense_shape, table):
    count = len(places)
    return (
        feed(count, of=I32, within=(0, 4)),
        given(places, I32),
        param(dense_shape),
        feed(count, within=(0.5, 2)),
        table,
        to(F32),
    )


CASES = [
    *grid("SEGMENT_SUM", [(feed(5, 2, 4, 3), param([0, 0, 1, 2, 2])), (feed(4, of=I32), param([0, 1, 1, 1]))]),
    *(
        case
        for kind in ("SUM", "PROD", "MAX", "MIN")
        for case in grid(
            f"UNSORTED_SEGMENT_{kind}",
            [
                (feed(5, 2, 4, 3), param([2, 0, 2, 1, 0]), param(3)),
                # Segment 1 is empty, and a negative id drops its row.
                *((feed(5, 2, of=t), given([3, 0, -1, 3, 2], I32), fixed([4])) for t in (F32, I32)),
                (feed(B, 3, 4), feed(B, 3, of=I32, within=(0, 2)), fixed(3)),
            ],
        )
    ),
    *grid(
        "EMBEDDING_LOOKUP_SPARSE",
        [
            sparse_lookup([[0, 0], [0, 2], [2, 0], [2, 1], [2, 2]], [4, 3], const(5, 3)),
            sparse_lookup([[0, 1, 0], [1, 0, 0], [1, 0, 1]], [2, 3, 2], const(5, 2, 4)),
        ],
        combiner=["SUM", "MEAN", "SQRTN"],
        open_results=True,
    ),
]
