"""Train small scikit-learn models on random data, and convert them as docs/exporting.md says.

Needs `scikit-learn` and `skl2onnx`, which the test suite does not: `python tests/onnx_models/export_sklearn.py`
rewrites those files in `models/`.
"""

from pathlib import Path

import numpy as np
import skl2onnx
from sklearn import ensemble, linear_model, neural_network, preprocessing, svm, tree
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

FOLDER = Path(__file__).parent / "models"
X = np.random.default_rng(0).normal(size=(150, 5))
REALS = X[:, 0] * X[:, 1] + X[:, 2]
THREE = X[:, :3].argmax(axis=1)
NAMES, ODD_NUMBERS, TWO = np.array(["idle", "wave", "círculo"])[THREE], np.array([1, 2, 7])[THREE], (REALS > 0) * 1
SMALL = {"n_estimators": 4, "max_depth": 3}

MODELS = {
    "forest": (ensemble.RandomForestClassifier(12), NAMES),
    "forest_of_two": (ensemble.ExtraTreesClassifier(**SMALL), TWO),
    "forest_regressor": (ensemble.RandomForestRegressor(**SMALL), REALS),
    "tree": (tree.DecisionTreeClassifier(max_depth=4), ODD_NUMBERS),
    "boosted": (ensemble.GradientBoostingClassifier(**SMALL), THREE),
    "boosted_of_two": (ensemble.GradientBoostingClassifier(**SMALL), 2 * TWO - 1),
    "boosted_regressor": (ensemble.GradientBoostingRegressor(**SMALL), REALS),
    "histograms": (ensemble.HistGradientBoostingClassifier(max_iter=4), NAMES),
    "ada_boost": (ensemble.AdaBoostClassifier(n_estimators=4), NAMES),
    "logistic": (make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()), NAMES),
    "logistic_of_two": (make_pipeline(preprocessing.MinMaxScaler(), linear_model.LogisticRegression()), TWO),
    "ridge": (make_pipeline(SimpleImputer(), preprocessing.PolynomialFeatures(), linear_model.Ridge()), REALS),
    "linear_svc": (svm.LinearSVC(), ODD_NUMBERS),
    "svc": (svm.SVC(), NAMES),
    "svc_of_two": (svm.SVC(kernel="poly"), TWO),
    "svr": (make_pipeline(preprocessing.Normalizer(), svm.SVR()), REALS),
    "mlp": (make_pipeline(preprocessing.RobustScaler(), neural_network.MLPClassifier(8)), NAMES),
    "mlp_of_two": (neural_network.MLPClassifier(8, "tanh"), TWO),
    "mlp_regressor": (make_pipeline(PCA(4), neural_network.MLPRegressor(hidden_layer_sizes=8)), REALS),
    "bayes": (GaussianNB(), ODD_NUMBERS),
    "neighbours": (KNeighborsClassifier(3), NAMES),
}

if __name__ == "__main__":
    np.random.seed(0)
    for name, (model, wanted) in MODELS.items():
        converted = skl2onnx.to_onnx(model.fit(X, wanted), X[:1].astype("float32"))
        (FOLDER / f"sklearn_{name}.onnx").write_bytes(converted.SerializeToString())
