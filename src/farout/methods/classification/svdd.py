"""The support vector data description."""

from dataclasses import dataclass

from farout.methods.classification.one_class import OneClass


@dataclass(kw_only=True, eq=False)
class SVDD(OneClass):
    """Rows outside the smallest ball around the data, or around each of its normal classes.

    The ball lies in the kernel's feature space and leaves out at most a share nu of the rows. The
    score is the squared distance from its centre less its squared radius. Under the RBF kernel
    this is the one-class SVM's problem, and the score is on that method's scale.
    """

    citation = "Tax and Duin, Machine Learning 2004"
    is_ball = True
