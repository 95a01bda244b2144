"""The one-class support vector machine."""

from dataclasses import dataclass

from farout.methods.classification.one_class import OneClass


@dataclass(kw_only=True, eq=False)
class OneClassSVM(OneClass):
    """Rows outside a smooth boundary drawn around the data, or around each of its normal classes.

    A plane separates the rows from the origin in the kernel's feature space, with at most a share
    nu on the wrong side. The score is how far a row is on that side: the negated decision function.
    """

    citation = "Schölkopf, Platt, Shawe-Taylor, Smola and Williamson, Neural Computation 2001"
    is_ball = False
