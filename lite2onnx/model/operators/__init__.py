"""What is known of each operator beyond how to compute it.

Passes, verification and the summary ask `facts(name)`, and keep no lists of names. An operator that is defined
elsewhere, by a user or by a pass, brings its own record with `declare`.
"""

from lite2onnx.model.operators import builtin, custom, flex
from lite2onnx.model.operators.record import ELEMENTWISE, Facts, declare, declared, facts

__all__ = ["ELEMENTWISE", "Facts", "builtin", "custom", "declare", "declared", "facts", "flex"]
