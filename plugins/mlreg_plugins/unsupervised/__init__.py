"""Clusters, densities, projections and association rules."""

import mlreg
from mlreg_plugins.unsupervised.association import AssociationRules
from mlreg_plugins.unsupervised.baskets import Baskets, Shopping
from mlreg_plugins.unsupervised.fixed_point import FixedPoint
from mlreg_plugins.unsupervised.gmm import Gmm
from mlreg_plugins.unsupervised.kde import Kde
from mlreg_plugins.unsupervised.kmeans import KMeans
from mlreg_plugins.unsupervised.pca import Pca

__all__ = ["AssociationRules", "Baskets", "Gmm", "KMeans", "Kde", "Pca"]


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [KMeans, Gmm, FixedPoint, Pca, Kde, Baskets, AssociationRules, Shopping]
