"""Fits an imodels model for `mining.py`, in another Python: imodels does not load with scikit-learn 1.10.

It reads the model name, training features, labels and test features as JSON. It prints a line when the fit
starts, and then the predicted probabilities.
"""

import json
import sys
import warnings

import numpy as np
from imodels import FIGSClassifier, RuleFitClassifier

MODELS = {
    "FIGS": FIGSClassifier(max_rules=30),
    # Without its cross-validation, which needs five times as many fits: max_rules sets the penalty.
    "RuleFit": RuleFitClassifier(max_rules=60, cv=False, random_state=0),
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")  # imodels passes arguments that are deprecated
    name, *tables = json.load(sys.stdin)
    training_features, labels, test_features = map(np.array, tables)
    del tables
    print("fitting", flush=True)
    MODELS[name].fit(training_features, labels)
    json.dump(MODELS[name].predict_proba(test_features)[:, 1].tolist(), sys.stdout)
