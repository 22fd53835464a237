"""The paper's two views of how well classes stand apart."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples


def silhouettes(classes: list[np.ndarray]) -> np.ndarray:
    """Equation 9, averaged over each class's vectors."""
    labels = np.repeat(np.arange(len(classes)), [len(vectors) for vectors in classes])
    scores = silhouette_samples(np.concatenate(classes), labels)
    return np.bincount(labels, scores) / np.bincount(labels)


def principal_components(classes: list[np.ndarray]) -> list[np.ndarray]:
    """Each class's vectors along the two axes on which all of them together vary most."""
    pca = PCA(2, random_state=0).fit(np.concatenate(classes))
    return [pca.transform(vectors) for vectors in classes]
