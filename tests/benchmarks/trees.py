"""Trees, ensembles, the network and the unsupervised learners, against scikit-learn."""

import warnings

import numpy as np
from harness import Peer, race
from sklearn import cluster, decomposition, ensemble, mixture, neighbors, neural_network, tree
from sklearn.datasets import make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning

import mlreg


def classes(rows):
    X, y = make_classification(
        120_000, 20, n_informative=10, n_redundant=0, flip_y=0.05, random_state=0
    )

    def check(*models):
        own, peer = (np.mean(each.predict(X[100_000:]) != y[100_000:]) for each in models)
        return own < peer + 0.005, f"error {own:.2%} against {peer:.2%}"

    return X[:rows], y[:rows], check


def classifier_race(title, rows, learner, peer, target):
    X, y, check = classes(rows)
    own = Peer(type(peer).__name__, lambda: peer.fit(X, y), target)
    return race(title, lambda: learner.fit(mlreg.Classification(X, y)), [own], check, rounds=3)


def trees_one():
    peer = tree.DecisionTreeClassifier(random_state=0)
    return classifier_race(
        "`tree`, 100,000 × 20, full depth", 100_000, mlreg.get("tree", ccp_alpha=0), peer, 8
    )


def trees_adaboost():
    peer = ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=3), n_estimators=50)
    own = mlreg.get("adaboost", n_estimators=50)
    return classifier_race("`adaboost`, 20,000 × 20, 50 trees of depth 3", 20_000, own, peer, 4)


def trees_bagging():
    own = mlreg.get("bagging", n_estimators=40, **{"learner.max_features": 1})
    peer = ensemble.BaggingClassifier(n_estimators=40, n_jobs=-1, random_state=0)
    return classifier_race("`bagging`, 20,000 × 20, 40 trees", 20_000, own, peer, 4)


def trees_forest():
    peer = ensemble.RandomForestClassifier(n_jobs=-1, random_state=0)
    return classifier_race("`bagging` as a forest of 100", 20_000, mlreg.get("bagging"), peer, 1)


def networks_mlp():
    warnings.simplefilter("ignore", ConvergenceWarning)
    shared = {
        "hidden_layer_sizes": (100, 100),
        "batch_size": 200,
        "max_iter": 20,
        "alpha": 1e-4,
        "early_stopping": False,
    }
    peer = neural_network.MLPClassifier(learning_rate_init=0.001, random_state=0, **shared)
    own = mlreg.get("mlp", learning_rate=0.001, **shared)
    return classifier_race("`mlp`, 50,000 × 20, 100 + 100 units, 20 epochs", 50_000, own, peer, 1)


def networks_digits():
    errors = [
        mlreg.run("mlp", "digits", tune=True, seed=k).metrics["test"]["error"] for k in range(5)
    ]
    print(
        f"| `mlp` on digits, tuned, five seeds | {np.mean(errors):.2%} held-out error | | "
        f"| under 3% {'reached' if np.mean(errors) < 0.03 else 'MISSED'} "
        f"| {min(errors):.2%} to {max(errors):.2%} |"
    )
    return True


def unsupervised_kmeans():
    X = np.random.default_rng(0).normal(size=(200_000, 20))
    own, data = mlreg.get("kmeans", n_clusters=16, n_init=1, max_iter=50), mlreg.Points(X)

    def check(model, peer):
        inertia, steps = model.summary(data)["inertia"], (model.iterations, peer.n_iter_)
        return inertia < 1.002 * peer.inertia_ and steps == (
            50,
            50,
        ), f"inertia {inertia:,.0f} against {peer.inertia_:,.0f}"

    peer = Peer(
        "KMeans",
        lambda: cluster.KMeans(16, n_init=1, max_iter=50, tol=0, random_state=0).fit(X),
        1.2,
    )
    return race(
        "`kmeans`, 200,000 × 20, k = 16, 50 steps", lambda: own.fit(mlreg.Points(X)), [peer], check
    )


def unsupervised_gmm():
    warnings.simplefilter("ignore", ConvergenceWarning)
    X = make_blobs(100_000, 10, centers=8, cluster_std=7, random_state=0)[0]
    own = mlreg.get("gmm", n_components=8, n_init=1, max_iter=20, tol=0)
    peer = mixture.GaussianMixture(8, max_iter=20, tol=0, random_state=0)

    def check(model, peer):
        own, other = model.log_density(X).mean(), peer.score(X)
        return own > other - 1e-3, f"log-likelihood a row {own:.4f} against {other:.4f}"

    title, peers = (
        "`gmm`, 100,000 × 10, 8 components, 20 steps",
        [Peer("GaussianMixture", lambda: peer.fit(X), 2)],
    )
    return race(title, lambda: own.fit(mlreg.Points(X)), peers, check, rounds=3)


def close(a, b):
    return (gap := abs(a - b).max()) < 1e-8, f"they differ by {gap:.0e}"


def unsupervised_pca():
    X = np.random.default_rng(0).normal(size=(200_000, 100)).cumsum(axis=1)
    peer = Peer("PCA", lambda: decomposition.PCA(10).fit(X).components_.T, 1)
    return race(
        "`pca`, 200,000 × 100",
        lambda: mlreg.get("pca", n_components=10).fit(mlreg.Points(X)).axes,
        [peer],
        close,
    )


def unsupervised_kde():
    X, new = np.split(np.random.default_rng(0).normal(size=(25_000, 2)), [20_000])
    peer = Peer(
        "KernelDensity",
        lambda: neighbors.KernelDensity(bandwidth=0.2, rtol=1e-9).fit(X).score_samples(new),
        1,
    )
    own = mlreg.get("kde", bandwidth=0.2)
    title = "`kde`, 20,000 × 2, at 5,000 points"
    return race(title, lambda: own.fit(mlreg.Points(X)).log_density(new), [peer], close, rounds=3)


ROWS = [
    *(trees_one, trees_adaboost, trees_bagging, trees_forest, networks_mlp, networks_digits),
    *(unsupervised_kmeans, unsupervised_gmm, unsupervised_pca, unsupervised_kde),
]
